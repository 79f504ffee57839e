package farm

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// reportEvery is the least time between two writes of a set's status.
	reportEvery = 250 * time.Millisecond
	// busyReportEvery is the most, while steps keep coming. A plan that has just
	// been carried out describes the past, so the next one reports if it can.
	busyReportEvery = time.Second
	// A node that joins changes every set's count of the nodes that it does not select. Those
	// writes are spread over censusSpread for each set that the farm serves, up to maxCensusLag.
	censusSpread = 250 * time.Millisecond
	maxCensusLag = 50 * time.Second
	// flushTimeout bounds the last write of a child that is stopping.
	flushTimeout = 300 * time.Millisecond
)

// reporter is what a child has yet to tell, and what it last told.
type reporter struct {
	at, busySince time.Time
	// censusDue is zero unless the stored status is wrong only in its count of unselected nodes.
	censusDue time.Time
	state     status.State
	savedSpec kv.Index
	unsaved   []events.Event
	// log is the event history as stored, once it has been read.
	log *kv.Entry
}

// record logs events, and queues them for the set's history.
func (c *child) record(happened ...events.Event) {
	for _, event := range happened {
		log := c.log.WithField("event", event.Type)
		if len(event.Nodes) > 0 {
			log = log.WithField("nodes", event.Nodes)
		}
		log.Info(event.Message)
	}
	r := &c.reporter
	r.unsaved = append(r.unsaved, happened...)
	r.unsaved = r.unsaved[max(0, len(r.unsaved)-events.Kept):]
}

// account turns the outcome of a commit into events, metrics and setbacks.
func (c *child) account(j *job, p *plan.Plan) {
	now := time.Now()
	c.setbacks.update(p.Steps, j.done, j.failed, now)
	c.expectReports(j.done, p.Status)
	for _, group := range plan.GroupSteps(j.done) {
		c.meters.steps(group.Action).Inc(int64(len(group.Nodes)))
		nodes := group.Nodes[:min(len(group.Nodes), status.MaxProblemNodes)]
		c.record(events.Event{Time: now, Type: string(group.Action), Message: group.String(), Nodes: slices.Clone(nodes)})
	}
}

// expectReports has the view watch for the answers to updates, since the rollout
// waits for them.
func (c *child) expectReports(done []plan.Step, st status.Status) {
	var expected []string
	for _, step := range done {
		if step.Action == plan.Update && step.Spends() {
			expected = append(expected, keys.Realities.Pod(step.Node, st.PodID), keys.Healths.Pod(step.Node, st.PodID), keys.P2Health(step.Node, st.PodID))
		}
	}
	if len(expected) > 0 {
		c.view.Expect(expected...)
	}
}

// report stores the set's alerts, status and events, if they have changed and
// it is time. It returns how long the next pass can wait.
func (c *child) report(ctx context.Context, p *plan.Plan, acted bool) (time.Duration, error) {
	r := &c.reporter
	if acted && r.busySince.IsZero() {
		r.busySince = time.Now()
	}
	if acted && time.Since(r.busySince) < busyReportEvery {
		return 0, nil
	}
	if wait := reportEvery - time.Since(r.at); wait > 0 {
		return wait, nil
	}
	r.busySince = time.Time{}

	st := p.Status
	st.Farm = c.cfg.Name
	if problem, ok := c.setbacks.denial(); ok {
		st.Problems = append(st.Problems, problem)
	}
	c.meters.status(c.ref, st)
	if err := c.storeAlerts(ctx, p.Conditions, p.Unsure); err != nil {
		return 0, err
	}
	if r.state != "" && r.state != st.State {
		c.record(events.Event{Time: time.Now(), Type: "state", Message: fmt.Sprintf("the set is %s; it was %s", st.State, r.state)})
	}
	r.state = st.State

	if st.State != status.Invalid && st.State != status.Frozen && p.Spec.Exists() && p.Spec.ModifyIndex != r.savedSpec && len(p.Spec.Value) <= kv.MaxValueBytes {
		if _, err := c.write(ctx, kv.Op{Verb: kv.Set, Key: keys.LastSpec(c.ref), Value: p.Spec.Value}); err != nil {
			return 0, err
		}
		r.savedSpec = p.Spec.ModifyIndex
	}
	ops, pause := c.statusWrite(st), pace.Jitter(childTick)
	if !r.censusDue.IsZero() {
		pause = min(pause, time.Until(r.censusDue))
	}
	return pause, c.writeWithEvents(ctx, ops...)
}

// statusWrite returns the operation that stores a status, if that has changed and it is time.
func (c *child) statusWrite(st status.Status) []kv.Op {
	key, due := keys.Status(c.ref), c.reporter.censusDue
	stored, value := c.view.Entry(key).Value, status.Encode(st)
	c.reporter.censusDue = time.Time{}
	if bytes.Equal(stored, value) {
		return nil
	}
	if st.DiffersOnlyInCensus(stored) {
		if due.IsZero() {
			due = time.Now().Add(rand.N(min(maxCensusLag, censusSpread*time.Duration(max(1, c.served())))))
		}
		if time.Now().Before(due) {
			c.reporter.censusDue = due
			return nil
		}
	}
	return []kv.Op{{Verb: kv.Set, Key: key, Value: value}}
}

// writeWithEvents commits some operations, if any, with the unsaved events.
func (c *child) writeWithEvents(ctx context.Context, ops ...kv.Op) error {
	r := &c.reporter
	var log []byte
	if len(r.unsaved) > 0 {
		if r.log == nil {
			entry, err := c.client.Get(ctx, keys.SetEvents(c.ref))
			if err != nil && types.CheckName(c.ref.ID) == nil {
				return err
			}
			r.log = &entry
		}
		log = events.Append(r.log.Value, r.unsaved...)
		ops = append(ops, kv.Op{Verb: kv.Set, Key: keys.SetEvents(c.ref), Value: log})
	}
	if len(ops) == 0 {
		return nil
	}
	if _, err := c.write(ctx, ops...); err != nil {
		return err
	}
	r.at = time.Now()
	if log != nil {
		r.log.Value, r.unsaved = log, nil
	}
	return nil
}

// flushEvents saves the last events of a child that is stopping, if it can.
func (c *child) flushEvents(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if err := c.writeWithEvents(ctx); err != nil {
		c.log.WithError(err).Debug("the last events are only in this log")
	}
}

func (c *child) storeAlerts(ctx context.Context, conditions []alertbook.Condition, unsure []types.SetRef) error {
	for _, edit := range c.alertEdits(alertbook.Wish{Owner: c.ref, Conditions: conditions, Unsure: unsure}) {
		if _, err := c.write(ctx, edit.Op()); err != nil {
			return c.refresh(ctx, err)
		}
		c.reporter.at = time.Now()
		if edit.Turned {
			c.record(alertEvent(edit))
		}
	}
	return nil
}

// alertEdits completes a wish, and compares it with the stored alerts.
func (t *term) alertEdits(wish alertbook.Wish) (edits []alertbook.Edit) {
	wish.Cluster, wish.Source, wish.Now = t.clusterID, t.cfg.Name, time.Now()
	t.view.Read(func(state *fleet.State) { edits = state.Alerts.Reconcile(wish) })
	return edits
}

func alertEvent(edit alertbook.Edit) events.Event {
	event := events.Event{Time: time.Now(), Type: "alert_opened", Message: edit.Name + ": " + edit.Summary}
	if edit.Resolved {
		event.Type = "alert_resolved"
	}
	return event
}

// finish clears away a deleted set that has no pods left. Its events stay.
func (c *child) finish(ctx context.Context, p *plan.Plan) error {
	if err := c.confirmAbsent(ctx, p.Spec.Key); err != nil && types.CheckName(c.ref.ID) == nil {
		return c.refresh(ctx, err)
	}
	if err := c.storeAlerts(ctx, nil, nil); err != nil {
		return err
	}
	ops := []kv.Op{{Verb: kv.DeleteTree, Key: keys.History(c.ref)}}
	for _, key := range []string{keys.Status(c.ref), keys.Approval(c.ref), keys.Lock(c.ref)} {
		ops = append(ops, kv.Remove(key, c.view.Entry(key).ModifyIndex))
	}
	if err := c.writeWithEvents(ctx, ops...); err != nil {
		c.stored = nil
		return c.refresh(ctx, err)
	}
	c.log.WithFields(logrus.Fields{"event": "cleared"}).Info("the set and its pods are gone")
	return errDone
}
