package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

var errNameTaken = errors.New("already has a live agent")

// lockHolder is the value of dsfarm/alive/<node>.
type lockHolder struct {
	Host   string `json:"host"`
	Root   string `json:"root"`
	RootID string `json:"root_id"`
}

// fence is the check that goes with every write once the agent has the lock.
func (a *agent) fence() kv.Op { return kv.Held(keys.Alives.Node(a.cfg.Node), a.state.Session) }

// holdLock sees to it that the agent's session holds dsfarm/alive/<node>.
func (a *agent) holdLock(ctx context.Context) error {
	lock, err := a.client.Get(ctx, keys.Alives.Node(a.cfg.Node))
	if err != nil {
		return err
	}
	if lock.Session == "" {
		return a.register(ctx, lock)
	}
	if lock.Session == a.state.Session && a.stopRenewing != nil {
		return nil
	}
	// The root's id also covers a session that a snapshot restore brought back.
	var other lockHolder
	_ = json.Unmarshal(lock.Value, &other) // a value that makes no sense is not ours
	if lock.Session != a.state.Session && other.RootID != a.state.RootID {
		return fmt.Errorf("node %s %w, on host %q with root %q; stop that one or choose another --node (a dead agent's lock ends within %s)",
			a.cfg.Node, errNameTaken, other.Host, other.Root, 2*consul.SessionTTL)
	}
	if err := a.client.RenewSession(ctx, lock.Session); err != nil {
		return err
	}
	a.useSession(ctx, lock.Session)
	a.log.Info("took over this root's session")
	a.following.request()
	a.publishing.request()
	return nil
}

// register takes a free lock. A farm believes the reports of a node that is
// alive, so they are made true first, in writes that fail if the lock is taken.
func (a *agent) register(ctx context.Context, lock kv.Entry) error {
	if err := a.ensureSession(ctx); err != nil {
		return err
	}
	if err := a.publish(ctx, kv.Unchanged(lock.Key, lock.ModifyIndex)); err != nil {
		return err
	}
	hostname, _ := os.Hostname() // only for the message that refuses another agent
	value := status.Encode(lockHolder{Host: hostname, Root: a.cfg.Root, RootID: a.state.RootID})
	take := kv.Op{Verb: kv.Lock, Key: lock.Key, Value: value, Session: a.state.Session}
	_, conditions := a.machine.current()
	if err := a.commit(ctx, []kv.Op{take}, joinEvent(conditions)); err != nil {
		return err
	}
	a.following.request()
	a.publishing.request()
	a.reportingTaints.request()
	return nil
}

func (a *agent) ensureSession(ctx context.Context) error {
	session, err := a.state.Session, consul.ErrSessionLost
	if session != "" {
		err = a.client.RenewSession(ctx, session)
	}
	if errors.Is(err, consul.ErrSessionLost) {
		session, err = a.client.CreateSession(ctx, "dsfarm-agent:"+string(a.cfg.Node))
	}
	if err != nil {
		return err
	}
	a.useSession(ctx, session)
	return nil
}

// useSession makes session the agent's, and renews it in the background.
func (a *agent) useSession(ctx context.Context, session kv.Session) {
	if a.stopRenewing != nil {
		a.stopRenewing()
	}
	a.state.Session = session
	a.saveState()
	ctx, a.stopRenewing = context.WithCancel(ctx)
	a.background.Go(func() {
		err := a.client.KeepSession(ctx, session, func(err error) { a.faults.note("renew the node's session", err) })
		if errors.Is(err, consul.ErrSessionLost) {
			a.log.Warn("the node's session has ended; registering again")
			a.locking.request()
		}
	})
}
