package farm

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// leaveTimeout bounds the release of a farm's locks when Consul is away.
const leaveTimeout = 2 * time.Second

// term is a farm's life under one Consul session.
type term struct {
	*Farm
	session   kv.Session
	clusterID cluster.ID

	assignBell, leaderBell, silenceBell, downtimeBell, forgetBell pace.Bell

	mu       sync.Mutex
	children children
	// unassigned holds the sets whose lock or existence needs another look.
	unassigned map[types.SetRef]struct{}
}

// served returns the number of sets that the farm serves.
func (t *term) served() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.children)
}

// serveTerm joins the farms and serves until the session, the cluster's
// identity or ctx ends.
func (f *Farm) serveTerm(ctx context.Context, first bool) error {
	id, err := f.ensureCluster(ctx)
	if err != nil {
		return err
	}
	f.cluster.Store(&id)
	if first {
		err = f.view.Loaded(ctx)
	} else {
		err = f.view.Sync(ctx)
	}
	if err == nil {
		err = f.view.Sync(ctx, keys.Cluster)
	}
	if err != nil {
		return err
	}
	if datacenter, err := f.client.Datacenter(ctx); err == nil {
		f.courier.SetDatacenter(datacenter)
	} else if ctx.Err() == nil {
		f.log.WithError(err).Warn("alerts may lack the label datacenter; --datacenter gives it")
	}
	session, err := f.client.CreateSession(ctx, "dsfarm:"+f.cfg.Name)
	if err != nil {
		return err
	}
	t := &term{
		Farm: f, session: session, clusterID: id,
		assignBell: pace.NewBell(), leaderBell: pace.NewBell(), silenceBell: pace.NewBell(), downtimeBell: pace.NewBell(),
		forgetBell: pace.NewBell(), children: children{}, unassigned: map[types.SetRef]struct{}{},
	}
	defer t.leave(ctx)
	if err := t.announce(ctx); err != nil {
		return fmt.Errorf("join the farms: %w", err)
	}
	f.troubles.note(sessionTrouble, nil)
	f.meters.sessions.Inc(1)
	f.log.WithField("cluster", id).WithField("consul", f.client.Address()).Info("joined")
	return t.serve(ctx)
}

func (t *term) serve(ctx context.Context) error {
	t.term.Store(t)
	defer t.term.Store(nil)
	ctx, end := context.WithCancelCause(ctx)
	var group sync.WaitGroup
	group.Go(func() {
		end(t.client.KeepSession(ctx, t.session, func(err error) { t.troubles.note(sessionTrouble, err) }))
	})
	group.Go(func() { t.contend(ctx) })
	end(t.assign(ctx, &group))
	group.Wait()
	return context.Cause(ctx)
}

// leave ends the session, which deletes all of its locks in one step.
func (t *term) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if err := t.client.DestroySession(ctx, t.session); err != nil {
		t.log.WithError(err).Warnf("could not release the locks; they expire in %s", 2*t.client.SessionTTL())
	}
}

// announce stores what the others and the commands know of this farm.
func (t *term) announce(ctx context.Context) error {
	member := status.Encode(cluster.Farm{Name: t.cfg.Name, Version: t.cfg.Version, Senders: t.courier.Names()})
	_, err := t.view.Commit(ctx, kv.Op{Verb: kv.Lock, Key: t.memberKey(), Value: member, Session: t.session})
	return err
}

func (t *term) memberKey() string { return string(keys.Farms) + string(t.session) }

// errDisplaced ends a term whose footing in Consul is gone.
var errDisplaced = errors.New("this farm's session has ended, or " + keys.Cluster + " has changed")

// ensureCluster returns the cluster's id, and makes one up for a new cluster.
func (f *Farm) ensureCluster(ctx context.Context) (cluster.ID, error) {
	entry, err := f.client.Get(ctx, keys.Cluster)
	if err != nil {
		return "", err
	}
	if !entry.Exists() {
		fresh := cluster.Identity{Format: cluster.Format, ID: cluster.ID(strings.ToLower(rand.Text()[:16]))}
		value, _ := json.Marshal(fresh) // a number and a string always encode
		if _, err := f.client.Txn(ctx, kv.Put(keys.Cluster, 0, value)); err != nil && !consul.IsConflict(err) {
			return "", fmt.Errorf("create %s: %w", keys.Cluster, err)
		}
		if entry, err = f.client.Get(ctx, keys.Cluster); err != nil {
			return "", err
		}
	}
	identity, err := cluster.Parse(entry.Value)
	return identity.ID, err
}
