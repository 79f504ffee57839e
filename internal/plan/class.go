package plan

import (
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const (
	// trialRestarts is how many restarts fail a pod whose revision is being rolled out.
	trialRestarts = 2
	// A pod is in a crash loop if it has restarted loopRestarts times in loopWindow.
	loopRestarts = 3
	loopWindow   = 15 * time.Minute
)

// observePod gives the set's own pod its class.
func observePod(s *subject, o *observation, t timers, c *clock) timers {
	if t.intentIndex != o.pod.IntentIndex {
		t.intentIndex, t.serving, t.unavailable = o.pod.IntentIndex, 0, 0
	}
	if h := o.health; h != nil {
		t = t.afterRestarts(int32(h.Restarts), c) //nolint:gosec // only compared
		if !h.Expires.IsZero() {
			c.wakeAt(h.Expires)
		}
	}
	o.unstable = o.restartedOnTrial(s) &&
		rollout.OnTrial(s.stored.State.Rollout, rollout.Pod{Node: o.node.Name, Revision: o.pod.Intent.Base(), Good: s.isGood(o.pod.Intent)})
	o.looping = t.restarted != nil && t.restarted[0] != 0 && !c.lasted(t.restarted[0], loopWindow)

	minReady := s.spec.Rollout.MinReady
	t.serving = c.run(t.serving, !o.down && !o.unstable && o.installed() && o.health != nil && o.health.Status == nodeinfo.Passing)
	available := c.lasted(t.serving, minReady) && (!o.owesProof(s) || c.lasted(t.serving, minReady+o.node.Record.LockLife()))
	t.unavailable = c.run(t.unavailable, !available && o.suspended == nil)
	t.wasAvailable = t.wasAvailable || available && s.spec != noSpec

	switch {
	case available:
		o.class = rollout.Available
	case t.serving != 0:
		o.class = rollout.Warming
	case o.down:
		o.class = rollout.Down
	case o.failing() || c.age(t.unavailable) >= minReady:
		o.class = rollout.Broken
	default:
		o.class = rollout.Starting
		if !o.current() {
			c.wakeAt(c.timeOf(t.unavailable).Add(minReady))
		}
	}
	o.new = !t.wasAvailable
	o.crashed = o.class == rollout.Warming && t.restarted != nil && t.restarted[loopRestarts-1] == t.serving
	o.timedOut = s.spec.Timeout > 0 && c.lasted(t.unavailable, s.spec.Timeout)
	o.late = s.mode == active && c.lasted(t.unavailable, s.spec.Rollout.ProgressDeadline)
	return t
}

// afterRestarts takes a pod's count of restarts. One between two looks breaks its
// run, though both saw it passing. The count starts again with each revision.
func (t timers) afterRestarts(count int32, c *clock) timers {
	if count == t.restarts {
		return t
	}
	var times [loopRestarts]timer
	added := count
	if count > t.restarts && t.restarted != nil {
		times = *t.restarted
	}
	if count > t.restarts {
		added -= t.restarts
	}
	for range min(added, loopRestarts) {
		copy(times[:], times[1:])
		times[loopRestarts-1] = c.at(c.now)
	}
	t.restarts, t.restarted, t.serving = count, &times, 0
	return t
}

// restartedOnTrial reports whether a manifest or values that have yet to roll out
// have restarted too often here to be trusted.
func (o *observation) restartedOnTrial(s *subject) bool {
	return o.installed() && o.health != nil && o.health.Restarts >= trialRestarts &&
		(!s.isGood(o.pod.Intent) || slices.Contains(s.stored.State.Rollout.Revalued, o.node.Name))
}

// owesProof reports whether a rollout waits for the pod, and its agent has not said
// that it outlived min_ready. A host that the pod has killed looks well until its
// lock ends.
func (o *observation) owesProof(s *subject) bool {
	return s.mode == active && o.node.Record != nil && o.health.Steady < s.spec.Rollout.MinReady && rollout.Recorded(s.stored.State.Rollout, o.node.Name)
}
