package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

var errNameTaken = errors.New("already has a live agent")

// lockHolder is the value of dsfarm/alive/<node>.
type lockHolder struct {
	Host   string `json:"host"`
	Root   string `json:"root"`
	RootID string `json:"root_id"`
	// Place is empty in a lock that an older agent took.
	Place host.Place `json:"place,omitempty"`
	// TTL is that of the lock's session, which Consul ends within twice that time.
	TTL time.Duration `json:"ttl,omitempty"`
}

// lockOwner says whose a held lock is.
type lockOwner int

const (
	thisRoot lockOwner = iota
	// predecessorOrClone is this root before a reboot or a wipe, or else its clone
	// on another machine. Only the clone goes on renewing the session.
	predecessorOrClone
	anotherRoot
)

// owner judges a lock from the side of self. stored says that the lock's session
// is the one in self's state.
func (h lockHolder) owner(self lockHolder, stored bool) lockOwner {
	sameID, sameHost, samePath := h.RootID == self.RootID, h.Host == self.Host, h.Root == self.Root
	switch {
	case sameID && h.Place == self.Place: // Whatever the session, as a snapshot restore can bring an old one back.
		return thisRoot
	case stored && h.Place == "" && sameHost && samePath:
		return thisRoot
	case samePath && (sameID || sameHost):
		return predecessorOrClone
	}
	return anotherRoot
}

// awaitedLock is a lock that may be a predecessor's, and when it was first seen.
type awaitedLock struct {
	session kv.Session
	since   time.Time
}

func (a *agent) asHolder() lockHolder {
	hostname, _ := os.Hostname() // without one, only the root tells agents apart
	return lockHolder{Host: hostname, Root: a.cfg.Root, RootID: a.state.RootID, Place: a.state.Place, TTL: a.client.SessionTTL()}
}

// checkOwnLock returns nil if the agent may take over the session that holds lock.
func (a *agent) checkOwnLock(lock kv.Entry) error {
	var other lockHolder
	_ = json.Unmarshal(lock.Value, &other) // a value that makes no sense is not ours
	ttl := max(other.TTL, a.client.SessionTTL())
	switch other.owner(a.asHolder(), lock.Session == a.state.Session) {
	case thisRoot:
		return nil
	case predecessorOrClone:
		if a.awaited.session != lock.Session {
			a.awaited = awaitedLock{session: lock.Session, since: time.Now()}
		}
		if patience := 3 * ttl; time.Since(a.awaited.since) < patience {
			return fmt.Errorf("waiting up to %s for the lock of an earlier agent on host %q to end", patience, other.Host)
		}
	}
	remedy := "stop that one or choose another --node"
	if other.RootID == a.state.RootID {
		remedy = "this root is a copy of that one, so stop that agent, or give this one an empty root and another --node"
	}
	return fmt.Errorf("node %s %w, on host %q with root %q; %s (a dead agent's lock ends within %s)",
		a.cfg.Node, errNameTaken, other.Host, other.Root, remedy, 2*ttl)
}
