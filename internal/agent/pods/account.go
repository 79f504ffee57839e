package pods

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// account is the user that a pod runs as.
type account struct {
	Name   string   `json:"name"`
	UID    int      `json:"uid"`
	GID    int      `json:"gid"`
	Groups []uint32 `json:"groups,omitempty"`
}

var errNoUser = errors.New("this node has no such user")

func ownAccount() account {
	a := account{Name: strconv.Itoa(os.Geteuid()), UID: os.Geteuid(), GID: os.Getegid()}
	if u, err := user.LookupId(a.Name); err == nil {
		a.Name = u.Username
	}
	return a
}

// chooseAccount decides whom an agent that runs as self runs a pod as.
func chooseAccount(m *manifest.Manifest, self account, fallback string, find func(string) (account, error)) (account, error) {
	if self.UID != 0 {
		if m.RunAs != "" && m.RunAs != self.Name && m.RunAs != strconv.Itoa(self.UID) {
			return account{}, fmt.Errorf("run_as %.64q is refused, as the agent runs as %s and not as root; remove run_as, or run the agent as root", m.RunAs, self.Name)
		}
		return self, nil
	}
	name := cmp.Or(m.RunAs, string(m.ID))
	a, err := find(name)
	if m.RunAs == "" && (errors.Is(err, errNoUser) || err == nil && a.Name != name) {
		if fallback == "" {
			return self, nil
		}
		name = fallback
		a, err = find(name)
	}
	if err != nil {
		return account{}, fmt.Errorf("cannot run as %.64q: %w; create the user, or change run_as", name, err)
	}
	return a, nil
}

// findAccount takes a user's name or number.
func findAccount(name string) (account, error) {
	u, err := user.Lookup(name)
	if _, unknown := errors.AsType[user.UnknownUserError](err); unknown {
		_, err = strconv.ParseUint(name, 10, 31)
		if err == nil {
			u, err = user.LookupId(name)
		}
		if err != nil {
			err = errNoUser
		}
	}
	if err != nil {
		return account{}, err
	}
	a := account{Name: u.Username}
	if _, err := fmt.Sscan(u.Uid+" "+u.Gid, &a.UID, &a.GID); err != nil {
		return account{}, err
	}
	groups, err := u.GroupIds()
	for _, group := range groups {
		if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
			a.Groups = append(a.Groups, uint32(gid))
		}
	}
	return a, err
}

// credential is nil for the agent's own user.
func (a account) credential() *syscall.Credential {
	if a.UID == os.Geteuid() {
		return nil
	}
	return &syscall.Credential{Uid: uint32(a.UID), Gid: uint32(a.GID), Groups: a.Groups}
}
