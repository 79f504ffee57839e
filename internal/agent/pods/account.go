package pods

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

var (
	errNoUser  = errors.New("this node has no such user")
	errNoGroup = errors.New("this node has no such group")
)

func ownAccount() driver.Account {
	a := driver.Account{Name: strconv.Itoa(os.Geteuid()), UID: os.Geteuid(), GID: os.Getegid()}
	if u, err := user.LookupId(a.Name); err == nil {
		a.Name = u.Username
	}
	return a
}

// users looks up the names of a host's users and groups.
type users struct {
	account func(name string) (driver.Account, error)
	group   func(name string) (gid int, err error)
}

var hostUsers = users{account: findAccount, group: findGroup}

// chooseAccount decides whom an agent that runs as self runs a pod as.
func chooseAccount(m *manifest.Manifest, self driver.Account, fallback string, host users) (driver.Account, error) {
	if self.UID != 0 {
		if m.RunAs != "" && !host.isSelf(m.RunAs, self) {
			return driver.Account{}, fmt.Errorf("run_as %.64q is refused, as the agent runs as %s and not as root; remove run_as, or run the agent as root", m.RunAs, self.Name)
		}
		return self, nil
	}
	name, find := cmp.Or(m.RunAs, string(m.ID)), host.named
	if m.RunAs == "" {
		find = host.account
	}
	a, err := find(name)
	if m.RunAs == "" && (errors.Is(err, errNoUser) || err == nil && a.Name != name) {
		if fallback == "" {
			return self, nil
		}
		name = fallback
		a, err = host.named(name)
	}
	if err != nil {
		return driver.Account{}, fmt.Errorf("cannot run as %.64q: %w; create it, or change run_as", name, err)
	}
	return a, nil
}

// named takes USER or USER:GROUP. Each is a name, or a number that the host need not know.
func (host users) named(text string) (driver.Account, error) {
	name, group, hasGroup := strings.Cut(text, ":")
	a, err := host.account(name)
	if uid, isNumber := numericID(name); isNumber && errors.Is(err, errNoUser) {
		a, err = driver.Account{Name: strconv.Itoa(uid), UID: uid, GID: uid}, nil
	}
	if err == nil && hasGroup {
		a.Groups = nil
		a.GID, err = host.gid(group)
	}
	return a, err
}

func (host users) isSelf(text string, self driver.Account) bool {
	name, group, hasGroup := strings.Cut(text, ":")
	if hasGroup {
		if gid, err := host.gid(group); err != nil || gid != self.GID {
			return false
		}
	}
	return name == self.Name || name == strconv.Itoa(self.UID)
}

func (host users) gid(group string) (int, error) {
	if gid, isNumber := numericID(group); isNumber {
		return gid, nil
	}
	return host.group(group)
}

func numericID(text string) (id int, isNumber bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil
}

func findGroup(name string) (gid int, err error) {
	group, err := user.LookupGroup(name)
	if _, unknown := errors.AsType[user.UnknownGroupError](err); unknown {
		return 0, errNoGroup
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(group.Gid)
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
