package farm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/plan/upkeep"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	// rewoundFor is how long nodes must differ from the store before a page, since a
	// set at once takes back the pods that run what it wants.
	rewoundFor = 3 * time.Second
	// agreedFor is how long they must agree before that alert resolves. After a second
	// restore, or an outage, the agents take a moment to report again.
	agreedFor = 3 * time.Second
	// An approval to recover is deleted once it has had nothing to do for recoveredFor,
	// and after recoveryLife in any case, so that it cannot wave the next restore through.
	recoveredFor = 2 * time.Second
	recoveryLife = 10 * time.Minute
)

// overseer raises the alerts that belong to no one set, and sees a recovery through.
type overseer struct {
	*term
	fence     kv.Op
	rewound   lasting[bool]
	recovered lasting[kv.Index]
}

// pass returns when time alone could call for another.
func (o *overseer) pass(ctx context.Context) (time.Time, error) {
	current, _ := o.view.Current()
	if !current {
		return time.Now().Add(time.Second), nil
	}
	next, err := o.alert(ctx)
	if err != nil {
		return next, err
	}
	if err := o.release(ctx); err != nil {
		return next, err
	}
	expiry, err := o.endRecovery(ctx)
	return pace.Earliest(next, expiry), err
}

func (o *overseer) alert(ctx context.Context) (next time.Time, err error) {
	var (
		wish    alertbook.Wish
		rewound []alertbook.Condition
		open    alertbook.Stored
		isOpen  bool
	)
	now, prefix := time.Now(), o.client.Prefix()
	down := cmp.Or(o.file.Load().NodesDown, farmconfig.DefaultNodesDown)
	o.view.Read(func(state *fleet.State) {
		wish.Conditions, next = upkeep.NodesDown(state, prefix, down.Above, down.For, now)
		wish.Conditions = append(wish.Conditions, plan.FleetConditions(state, prefix)...)
		rewound = upkeep.StoreRewound(state, prefix)
		open, isOpen = state.Alerts.Get(alertbook.Condition{Name: alertbook.StoreRewound}.Key())
	})
	isOpen = isOpen && !open.Resolved
	differs, wait := len(rewound) > 0, rewoundFor
	if !differs {
		wait = agreedFor
	}
	lasted, settles := o.rewound.see([]bool{differs}, wait, now)
	switch {
	case differs && (isOpen || len(lasted) > 0):
		wish.Conditions = append(wish.Conditions, rewound...)
	case !differs && isOpen && len(lasted) == 0:
		wish.Conditions = append(wish.Conditions, open.Condition())
	}
	for _, edit := range o.alertEdits(wish) {
		if _, err := o.view.Commit(ctx, o.fence, edit.Op()); err != nil {
			return next, err
		}
		if event := alertEvent(edit); edit.Turned {
			o.log.WithField("event", event.Type).Info(event.Message)
		}
	}
	return pace.Earliest(next, settles), nil
}

// release stops pods, so like any removal it waits until the view has every label and spec.
func (o *overseer) release(ctx context.Context) error {
	var groups [][]kv.Op
	look := func(state *fleet.State) { groups = upkeep.Release(state) }
	o.view.Read(look)
	if len(groups) == 0 {
		return nil
	}
	if err := o.view.Sync(ctx, slices.Concat(causes, []string{string(keys.Intents), string(keys.PodLabels)})...); err != nil {
		return err
	}
	o.view.Read(look)
	for len(groups) > 0 {
		var batch kv.Batch
		batch.Add(o.fence)
		for len(groups) > 0 && batch.Add(groups[0]...) {
			groups = groups[1:]
		}
		if _, err := o.view.Commit(ctx, batch.Ops()...); err != nil {
			return err
		}
	}
	return nil
}

func (o *overseer) endRecovery(ctx context.Context) (time.Time, error) {
	var (
		approval kv.Entry
		unused   []kv.Index
	)
	o.view.Read(func(state *fleet.State) {
		approval = state.Entry(keys.Recovery)
		if approval.Exists() && (!state.Recovering() || len(upkeep.KeptPods(state)) == 0) {
			unused = []kv.Index{approval.ModifyIndex}
		}
	})
	now, end := time.Now(), fleet.RecoveryEnd(approval)
	done, doneAt := o.recovered.see(unused, recoveredFor, now)
	switch {
	case !approval.Exists():
		return time.Time{}, nil
	case end.IsZero() || end.Sub(now) > recoveryLife:
		_, err := o.view.Commit(ctx, o.fence, fleet.EndRecoveryAt(approval, now.Add(recoveryLife)))
		return now, err
	case len(done) == 0 && now.Before(end):
		return pace.Earliest(end, doneAt), nil
	}
	if fleet.ApprovalWord(approval) != fleet.Yes {
		o.log.Warnf("deleting %s: only the word %s accepts a store that went back", o.client.Prefix().Full(approval.Key), fleet.Yes)
	}
	_, err := o.view.Commit(ctx, o.fence, kv.Remove(approval.Key, approval.ModifyIndex))
	return time.Time{}, err
}
