package pods

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

var errNoUser = errors.New("this node has no such user")

func ownAccount() driver.Account {
	a := driver.Account{Name: strconv.Itoa(os.Geteuid()), UID: os.Geteuid(), GID: os.Getegid()}
	if u, err := user.LookupId(a.Name); err == nil {
		a.Name = u.Username
	}
	return a
}

// chooseAccount decides whom an agent that runs as self runs a pod as.
func chooseAccount(m *manifest.Manifest, self driver.Account, fallback string, find func(string) (driver.Account, error)) (driver.Account, error) {
	if self.UID != 0 {
		if m.RunAs != "" && m.RunAs != self.Name && m.RunAs != strconv.Itoa(self.UID) {
			return driver.Account{}, fmt.Errorf("run_as %.64q is refused, as the agent runs as %s and not as root; remove run_as, or run the agent as root", m.RunAs, self.Name)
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
		return driver.Account{}, fmt.Errorf("cannot run as %.64q: %w; create the user, or change run_as", name, err)
	}
	return a, nil
}

// findAccount takes a user's name or number.
func findAccount(name string) (driver.Account, error) {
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
		return driver.Account{}, err
	}
	a := driver.Account{Name: u.Username}
	if _, err := fmt.Sscan(u.Uid+" "+u.Gid, &a.UID, &a.GID); err != nil {
		return driver.Account{}, err
	}
	groups, err := u.GroupIds()
	for _, group := range groups {
		if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
			a.Groups = append(a.Groups, uint32(gid))
		}
	}
	return a, err
}
