package agent

import (
	"errors"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestLockOwner(t *testing.T) {
	self := lockHolder{Host: "h", Root: "/r", RootID: "id", Place: "here"}
	for name, c := range map[string]struct {
		holder lockHolder
		stored bool
		want   lockOwner
	}{
		"a restored session":          {self, false, thisRoot},
		"a renamed host and root":     {lockHolder{"g", "/s", "id", "here", 0}, true, thisRoot},
		"an upgrade":                  {lockHolder{"h", "/r", "id", "", 0}, true, thisRoot},
		"a reboot, or a cloned disk":  {lockHolder{"h", "/r", "id", "there", 0}, true, predecessorOrClone},
		"a clone after an upgrade":    {lockHolder{"h", "/r", "id", "", 0}, false, predecessorOrClone},
		"a clone of an older agent":   {lockHolder{"g", "/r", "id", "", 0}, true, predecessorOrClone},
		"a wiped root":                {lockHolder{"h", "/r", "old", "here", 0}, false, predecessorOrClone},
		"a copy at another path":      {lockHolder{"h", "/s", "id", "there", 0}, true, anotherRoot},
		"another host with the name":  {lockHolder{"g", "/r", "other", "there", 0}, false, anotherRoot},
		"a value that makes no sense": {lockHolder{}, true, anotherRoot},
	} {
		if got := c.holder.owner(self, c.stored); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}

func TestASessionStaysInItsPlace(t *testing.T) {
	for was, kept := range map[host.Place]bool{"": true, "here": true, "there": false} {
		s := stateFile{Session: "s", Place: was}
		s.moveTo("here")
		if (s.Session != "") != kept || s.Place != "here" {
			t.Errorf("from %q: %+v", was, s)
		}
	}
}

func TestALockThatOutlastsTheWaitIsAClones(t *testing.T) {
	a := &agent{client: new(consul.Client), cfg: Config{Node: "web1", Root: "/r"}, state: &stateFile{RootID: "id", Place: "here"}}
	lock := kv.Entry{Session: "s", Value: status.Encode(lockHolder{Host: "h", Root: "/r", RootID: "id", Place: "there", TTL: time.Minute})}
	for range 2 {
		if err := a.checkOwnLock(lock); err == nil || errors.Is(err, errNameTaken) {
			t.Errorf("within twice the lock's TTL: %v", err)
		}
		a.awaited.since = a.awaited.since.Add(-2 * time.Minute)
	}
	if err := a.checkOwnLock(lock); !errors.Is(err, errNameTaken) {
		t.Errorf("after the wait: %v", err)
	}
}
