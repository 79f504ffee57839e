package admin

import (
	"context"
	"fmt"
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
		request := view.Trees(keys.Silences, keys.Alerts)
		switch {
		case scope.Node != "":
			request.Keys = append(request.Keys, keys.NodeLabels.Node(scope.Node), keys.Nodes.Node(scope.Node))
		case scope.Set.ID != "":
			request = request.And(view.Set(scope.Set))
		}
		state, err := view.Read(ctx, o.Client, request)
		switch {
		case err != nil:
			return nil, err
		case scope.Node != "" && state.Node(scope.Node).Empty():
			return nil, NoSuchNode{scope.Node}
		case scope.Set.ID != "" && !state.Mentions(scope.Set):
			return nil, NoSuchSet{scope.Set}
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

func alreadySent(state *fleet.State, silence alertbook.Silence) (names []string) {
	for _, stored := range state.Alerts.All() {
		if _, covered := (alertbook.Silences{silence}).Covering(stored.Record); covered && !stored.Resolved && len(stored.Receipts) > 0 {
			names = append(names, stored.Name)
		}
	}
	return names
}

// Unsilence ends a silence early.
func (o Operator) Unsilence(ctx context.Context, scope alertbook.Scope) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		old, err := o.Client.Get(ctx, scope.Key())
		if err != nil {
			return nil, err
		}
		if !old.Exists() {
			return nil, NotFound{fmt.Errorf("there is no silence of %s; 'dsfarm get silences' lists what there is", scope)}
		}
		d := newDraft()
		d.add(o.silenceChange(scope, old, Deleted, nil), kv.Remove(old.Key, old.ModifyIndex))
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
