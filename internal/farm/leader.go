package farm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	leaderTick = 30 * time.Second
	// pruneEvery is how often the leader looks for event histories to drop.
	pruneEvery = 10 * time.Minute
	// deletedHistoriesKept is how many deleted sets of each kind keep their events.
	deletedHistoriesKept = 50
)

// contend tries for the leader's lock, and leads whenever it has it.
func (t *term) contend(ctx context.Context) {
	defer t.troubles.note(keys.Leader, nil)
	retry := pace.Backoff{Min: 50 * time.Millisecond, Max: 5 * time.Second}
	for ctx.Err() == nil {
		var err error
		switch t.view.Entry(keys.Leader).Session {
		case t.session:
			t.lead(ctx)
		case "":
			_, err = t.view.Commit(ctx, kv.Op{Verb: kv.Lock, Key: keys.Leader, Value: []byte(t.cfg.Name), Session: t.session})
		default:
			t.leaderBell.Wait(ctx, leaderTick)
		}
		t.pace(ctx, &retry, err)
	}
}

// pace notes how one of the leader's writes went, and waits if it failed.
func (t *term) pace(ctx context.Context, retry *pace.Backoff, err error) {
	switch {
	case ctx.Err() != nil:
	case err == nil:
		t.troubles.note(keys.Leader, nil)
		retry.Reset()
	case consul.IsConflict(err):
		_ = t.view.Sync(ctx, keys.Leader, string(keys.Alerts)) // the view reports its own faults
		_ = retry.Wait(ctx)
	default:
		if t.troubles.note(keys.Leader, err) {
			t.log.WithError(err).Error("cannot do the leader's work; trying again")
		}
		_ = retry.Wait(ctx)
	}
}

// lead delivers alerts, and sees to what belongs to no one set.
func (t *term) lead(ctx context.Context) {
	t.log.Info("leading: this farm delivers the alerts")
	t.meters.leader.Update(1)
	defer t.meters.leader.Update(0)
	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fence := kv.Held(keys.Leader, t.session)
	group.Go(func() { t.courier.Run(ctx, fence) })
	group.Go(func() { t.tellSilences(ctx, fence) })
	group.Go(func() { t.noteDowntime(ctx, fence) })
	group.Go(func() { t.forgetNodes(ctx, fence) })

	retry := pace.Backoff{Min: 50 * time.Millisecond, Max: 10 * time.Second}
	var prunedAt time.Time
	overseer := overseer{term: t, fence: fence}
	for ctx.Err() == nil && t.view.Entry(keys.Leader).Session == t.session {
		next, err := overseer.pass(ctx)
		if err == nil && time.Since(prunedAt) >= pruneEvery {
			prunedAt = time.Now()
			err = t.pruneHistories(ctx, fence)
		}
		t.pace(ctx, &retry, err)
		if err == nil {
			_ = pace.Sleep(ctx, reportEvery)
			t.leaderBell.Wait(ctx, until(next, leaderTick))
		}
	}
}

// pruneHistories drops what is remembered of all but the latest deleted sets.
func (t *term) pruneHistories(ctx context.Context, fence kv.Op) error {
	var failures []error
	for _, tree := range []keys.Tree{keys.Events, keys.Changes, keys.Sources, keys.Undone} {
		failures = append(failures, t.pruneDeleted(ctx, fence, tree))
	}
	return errors.Join(failures...)
}

func (t *term) pruneDeleted(ctx context.Context, fence kv.Op, tree keys.Tree) error {
	var failures []error
	for _, kind := range []keys.Tree{keys.DaemonSets, keys.Controllers} {
		entries, _, err := t.client.Entries(ctx, string(tree+kind), consul.Wait{})
		if err != nil {
			return err
		}
		t.view.Read(func(state *fleet.State) {
			entries = slices.DeleteFunc(entries, func(entry kv.Entry) bool {
				ref, ok := keys.ParseSet(tree.Rest(entry.Key))
				return !ok || state.Mentions(ref)
			})
		})
		slices.SortFunc(entries, func(a, b kv.Entry) int { return cmp.Compare(b.ModifyIndex, a.ModifyIndex) })
		for _, entry := range entries[min(len(entries), deletedHistoriesKept):] {
			_, err := t.view.Commit(ctx, fence, kv.Remove(entry.Key, entry.ModifyIndex))
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
