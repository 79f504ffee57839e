package agent

import (
	"context"
	"errors"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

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
	if lock.Session == a.state.Session && a.stopRenewing != nil && !a.sessionDenied.Load() {
		return nil
	}
	if err := a.checkOwnLock(lock); err != nil {
		return err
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
	take := kv.Op{Verb: kv.Lock, Key: lock.Key, Value: status.Encode(a.asHolder()), Session: a.state.Session}
	_, conditions := a.machine.current()
	if err := a.commit(ctx, []kv.Op{take}, joinEvent(conditions)); err != nil {
		return err
	}
	a.following.request()
	a.publishing.request()
	a.heeding.request()
	return nil
}

// ensureSession never renews a session that an earlier run stored. As that does
// not hold this lock, it may hold one under another prefix, which must end.
func (a *agent) ensureSession(ctx context.Context) error {
	session, err := a.state.Session, consul.ErrSessionLost
	if a.stopRenewing != nil {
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
	a.sessionDenied.Store(false)
	a.saveState()
	ctx, a.stopRenewing = context.WithCancel(ctx)
	a.background.Go(func() {
		err := a.client.KeepSession(ctx, session, func(err error) {
			a.faults.note("renew the node's session", err)
			a.renewed.Ring()
		})
		if errors.Is(err, consul.ErrSessionLost) {
			a.log.Warn("the node's session has ended; registering again")
			a.sessionDenied.Store(true)
			a.locking.request()
		}
	})
}
