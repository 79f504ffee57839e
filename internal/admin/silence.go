package admin

import (
	"context"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/view"
)

// Silence keeps some alerts from being sent for a time. It replaces the scope's earlier silence.
func (o Operator) Silence(ctx context.Context, scope alertbook.Scope, length time.Duration, reason string) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		state, err := o.readScope(ctx, scope)
		if err == nil {
			err = checkTarget(state, scope)
		}
		if err != nil {
			return nil, err
		}
		d, old := newDraft(), state.Entry(scope.Key())
		silence := alertbook.Silence{Scope: scope, Until: alertbook.SilenceEnd(time.Now(), length), Reason: reason}
		change := o.silenceChange(scope, old, Created, new(lasting(silence.Until, reason)))
		if old.Exists() {
			change.Result = Updated
		}
		d.add(change, kv.Put(old.Key, old.ModifyIndex, silence.Value()))
		if sent := alreadySent(state, silence); len(sent) > 0 {
			d.notef("already sent, and open in the pager until the cause ends: %s", words.Some(sent))
		}
		return d, nil
	})
}

// readScope reads the silences, the alerts, and whatever shows that a scope's target exists.
func (o Operator) readScope(ctx context.Context, scope alertbook.Scope) (*fleet.State, error) {
	request := view.Trees(keys.Silences, keys.Alerts)
	switch {
	case scope.Node != "":
		request.Keys = append(request.Keys, keys.NodeLabels.Node(scope.Node), keys.Nodes.Node(scope.Node))
	case scope.Set.ID != "":
		request = request.And(view.Set(scope.Set))
	}
	return view.Read(ctx, o.Client, request)
}

func checkTarget(state *fleet.State, scope alertbook.Scope) error {
	switch {
	case scope.Node != "" && state.Node(scope.Node).Empty():
		return NoSuchNode{scope.Node}
	case scope.Set.ID != "" && !state.Mentions(scope.Set):
		return NoSuchSet{scope.Set}
	default:
		return nil
	}
}

func alreadySent(state *fleet.State, silence alertbook.Silence) (names []string) {
	for _, stored := range state.Alerts.All() {
		if _, covered := (alertbook.Silences{silence}).Covering(stored.Record); covered && !stored.Resolved && len(stored.Receipts) > 0 {
			names = append(names, stored.Name)
		}
	}
	return names
}

// Unsilence ends a silence early, even if its target is gone.
func (o Operator) Unsilence(ctx context.Context, scope alertbook.Scope) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		state, err := o.readScope(ctx, scope)
		if err != nil {
			return nil, err
		}
		d, old := newDraft(), state.Entry(scope.Key())
		change := o.silenceChange(scope, old, Deleted, nil)
		if old.Exists() {
			d.add(change, kv.Remove(old.Key, old.ModifyIndex))
			return d, nil
		}
		if err := checkTarget(state, scope); err != nil {
			return nil, err
		}
		change.Fields = nil
		d.add(change)
		return d, nil
	})
}

func (o Operator) silenceChange(scope alertbook.Scope, old kv.Entry, result Result, value *string) Change {
	field := Field{Name: "silence", To: value}
	if was := alertbook.DecodeSilence(old, time.Now()); was.Error == "" {
		field.From = new(lasting(was.Until, was.Reason))
	} else if old.Exists() {
		field.From = new(words.Clip(string(old.Value)))
	}
	return Change{Object: "silence/" + scope.String(), Key: o.Client.Prefix().Full(old.Key), Result: result, Fields: []Field{field}}
}
