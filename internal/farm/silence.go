package farm

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// silencesPerSecond keeps the loss of a whole site to 60 requests a second.
	silencesPerSecond = 20
	silenceMessage    = "down: the agent's session has ended"
)

// silences holds the nodes whose agent is gone.
type silences struct {
	told types.NodeSet
	// untold holds when each of the others was found to be so.
	untold map[types.NodeName]time.Time
}

// see takes the nodes that are silent now, and returns those to tell of next.
func (s *silences) see(silent types.NodeSet, now time.Time) []types.NodeName {
	s.told = s.told.Intersection(silent)
	untold := map[types.NodeName]time.Time{}
	for node := range silent.Difference(s.told) {
		untold[node] = s.untold[node]
		if untold[node].IsZero() {
			untold[node] = now
		}
	}
	s.untold = untold
	return slices.Sorted(maps.Keys(untold))[:min(len(untold), silencesPerSecond)]
}

// lacksSilence reports whether a silent node's history has yet to say so. A node
// with no history has not joined yet, or is being retired.
func lacksSilence(history []byte) bool {
	all := events.Parse(history)
	return len(all) > 0 && all[len(all)-1].Message != silenceMessage
}

// silentSince returns the time of the silence that ends a node's history, if one does.
func silentSince(history []byte, otherwise time.Time) time.Time {
	if all := events.Parse(history); len(all) > 0 && all[len(all)-1].Message == silenceMessage {
		return all[len(all)-1].Time
	}
	return otherwise
}

// tellSilences adds the one event to a node's history that its agent cannot.
func (t *term) tellSilences(ctx context.Context, fence kv.Op) {
	var known silences
	retry := pace.Backoff{Min: 2 * time.Second, Max: time.Minute}
	for ctx.Err() == nil {
		var err error
		next := known.see(t.silentNodes(), time.Now())
		for _, node := range next {
			if err = t.tellSilence(ctx, fence, node, known.untold[node]); err != nil {
				break
			}
			known.told.Add(node)
		}
		if err != nil && !consul.IsConflict(err) && ctx.Err() == nil {
			t.log.WithError(err).Warn("cannot record that a node is down; trying again")
			_ = retry.Wait(ctx)
			continue
		}
		retry.Reset()
		_ = pace.Sleep(ctx, time.Second)
		if len(next) == 0 {
			t.silenceBell.Wait(ctx, time.Hour)
		}
	}
}

func (t *term) silentNodes() types.NodeSet {
	silent := types.NodeSet{}
	t.view.Read(func(state *fleet.State) {
		for node := range state.Nodes() {
			if node.Record != nil && !node.Alive && types.CheckName(node.Name) == nil {
				silent.Add(node.Name)
			}
		}
	})
	return silent
}

// tellSilence reads the history before the lock. An agent takes its lock and
// adds to its history in one transaction, so one that returns in between makes
// the write fail.
func (t *term) tellSilence(ctx context.Context, fence kv.Op, node types.NodeName, at time.Time) error {
	history, err := t.client.Get(ctx, keys.NodeEvents(node))
	if err != nil || !lacksSilence(history.Value) {
		return err
	}
	lock, err := t.client.Get(ctx, keys.Alives.Node(node))
	if err != nil {
		return err
	}
	if lock.Session != "" {
		return errStale(lock.Key)
	}
	event := events.Event{Time: at, Type: events.NotReady, Message: silenceMessage}
	if _, err := t.client.Txn(ctx, fence, kv.Replace(history, events.Append(history.Value, event))); err != nil {
		return err
	}
	t.log.WithField("node", node).WithField("event", event.Type).Info(event.Message)
	return nil
}
