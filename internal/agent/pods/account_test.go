package pods

import (
	"fmt"
	"testing"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
)

func TestChooseAccount(t *testing.T) {
	root, alice := driver.Account{Name: "root"}, driver.Account{Name: "alice", UID: 1000, GID: 50}
	find := func(name string) (driver.Account, error) {
		if name == "logs" || name == "web" {
			return driver.Account{Name: name, UID: 5, GID: 6, Groups: []uint32{6, 7}}, nil
		}
		return driver.Account{}, errNoUser
	}
	group := func(name string) (int, error) {
		if name == "staff" {
			return 50, nil
		}
		return 0, errNoGroup
	}
	for _, c := range []struct {
		self                 driver.Account
		text, fallback, want string
	}{
		{root, "{id: logs, run_as: web}", "", "{web 5 6 [6 7]} <nil>"},
		{root, "{id: logs}", "web", "{logs 5 6 [6 7]} <nil>"},
		{root, "{id: other}", "", "{root 0 0 []} <nil>"},
		{root, "{id: other}", "web", "{web 5 6 [6 7]} <nil>"},
		{root, "{id: other}", "absent", "no such user"},
		{root, "{id: logs, run_as: absent}", "web", "no such user"},
		{root, "{id: logs, run_as: 4321}", "", "{4321 4321 4321 []} <nil>"},
		{root, "{id: logs, run_as: '4321:99'}", "", "{4321 4321 99 []} <nil>"},
		{root, "{id: logs, run_as: 'web:staff'}", "", "{web 5 50 []} <nil>"},
		{root, "{id: logs, run_as: 'web:absent'}", "", "no such group"},
		{root, "{id: logs, run_as: 'web:'}", "", "no such group"},
		{root, "{id: logs, run_as: ':99'}", "", "no such user"},
		{root, "{id: logs, run_as: 4294967296}", "", "no such user"},
		{root, "{id: logs, run_as: -1}", "", "no such user"},
		{root, "{id: '4321'}", "", "{root 0 0 []} <nil>"},
		{root, "{id: other}", "4321", "{4321 4321 4321 []} <nil>"},
		{alice, "{id: logs, run_as: '1000:staff'}", "", "{alice 1000 50 []} <nil>"},
		{alice, "{id: logs, run_as: '1000:0'}", "", "is refused"},
		{alice, "{id: logs}", "", "{alice 1000 50 []} <nil>"},
		{alice, "{id: logs, run_as: alice}", "", "{alice 1000 50 []} <nil>"},
		{alice, "{id: logs, run_as: logs}", "", "is refused"},
	} {
		a, err := chooseAccount(parse(t, c.text), c.self, c.fallback, users{find, group})
		wantContains(t, fmt.Sprintf("%v %v", a, err), c.want)
	}
}
