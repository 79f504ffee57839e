package reference

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// maxRemembered bounds each list of nodes in Memory. Those past it stay charged,
	// or wait for replace_after again.
	maxRemembered = 1000
	// stallPatience is how long a planner watches before it calls a stall, so
	// that nodes have time to report after an outage of Consul.
	stallPatience = 30 * time.Second
)

// noteRevision adds a new manifest to the history, and starts its rollout.
func (r *round) noteRevision() {
	revision, m := r.spec.Manifest.Revision, r.memory
	if m.Current() == revision {
		return
	}
	wasGood := m.Remember(setstate.Past{Revision: revision, Since: setstate.Stamp(r.now), Index: r.plan.Spec.ModifyIndex}, r.highWater())
	r.event("new_revision", "the manifest is now revision "+string(revision))
	m.Rollout = setstate.Rollout{Good: m.Rollout.Good, After: m.Rollout.After, Unavailable: m.Rollout.Unavailable}
	if wasGood {
		r.revert()
	}
}

// revert makes the rollout a rollback: it has no canary, and the pods that are
// broken already do not hold it up. One that is only inside min_ready is not
// broken: after a failover, all are.
func (r *round) revert() {
	ro := &r.memory.Rollout
	ro.Promoted, ro.Excused = true, nil
	for _, s := range r.spots {
		if s.kept() && !s.serving && (!s.down || s.pod.IntentIndex > ro.After && ro.After != 0) && len(ro.Excused) < maxRemembered {
			ro.Excused = append(ro.Excused, s.node.Name)
		}
	}
}

// lastGood returns the manifest of the last revision that rolled out, or nil.
func (r *round) lastGood() *types.Manifest { return r.manifest(r.memory.Rollout.Good) }

func (r *round) inCanary() bool {
	ro := &r.memory.Rollout
	return r.spec.Rollout.Canary > 0 && !ro.Promoted && r.target.Revision != ro.Good
}

// openRollout marks the moment after which an intent counts as reached.
func (r *round) openRollout() {
	if ro := &r.memory.Rollout; ro.After == 0 {
		ro.After = r.highWater()
	}
}

// judgeRollout moves the rollout from phase to phase, before any step is chosen.
// vacant is the number of nodes that await a first pod.
func (r *round) judgeRollout(vacant int) {
	ro := &r.memory.Rollout
	if len(ro.Excused) > 0 {
		// A pod that serves again before the rollback reaches it is not broken.
		broken := types.NewNodeSet(nodeNames(r.where(func(s *spot) bool {
			return s.kept() && !s.available && (!s.serving || s.revision() == r.target.Revision)
		}))...)
		ro.Excused = slices.DeleteFunc(ro.Excused, func(node types.NodeName) bool { return !broken.Has(node) })
	}
	r.takeCensus()
	if r.unreported {
		ro.Rest()
		return
	}
	c := &r.census
	unfinished := len(c.behind) > 0 || len(c.charged) > 0 || vacant > 0 && r.inCanary()
	if !unfinished && c.proven > c.used && c.used <= c.budget && vacant == 0 {
		r.markGood()
	}
	if r.inCanary() {
		r.judgeCanary(unfinished)
	} else if !unfinished {
		ro.After, ro.Excused = 0, nil
	}
	unproven := r.target.Revision != ro.Good && (c.used > 0 || vacant > 0)
	if !unfinished && !unproven || r.spec.Rollout.Paused || r.awaitsPromotion {
		ro.Rest()
		return
	}
	stalled := r.judgeProgress()
	if good := r.lastGood(); r.spec.Rollout.AutoRollback && good != nil && good.Revision != r.target.Revision &&
		(stalled || slices.ContainsFunc(c.charged, r.failedByTarget)) {
		r.rollBack(good)
	}
}

// failedByTarget leaves out a pod that an earlier revision broke.
func (r *round) failedByTarget(s *spot) bool {
	return s.revision() == r.target.Revision && !s.serving && r.failed(s) && r.watchedFor(r.spec.Timeout)
}

func (r *round) markGood() {
	m, revision := r.memory, r.target.Revision
	if m.Rollout.Good == revision {
		return
	}
	m.Rollout.Good = revision
	m.History[len(m.History)-1].Good = true
	r.event("rolled_out", fmt.Sprintf("revision %s is available, and is now the last good revision", revision))
}

func (r *round) judgeCanary(unfinished bool) {
	ro, c := &r.memory.Rollout, &r.census
	r.openRollout()
	if approval, ok := r.readApproval(); ok && approval.promote {
		if r.approvalEntry().ModifyIndex < r.memory.History[len(r.memory.History)-1].Index {
			r.useApproval("approval_expired", "a promotion was deleted: it was given before this revision existed")
		} else {
			ro.Promoted = true
			r.useApproval("promoted", "an operator promoted the canary")
			return
		}
	}
	if c.proven < r.spec.Rollout.Canary || len(c.charged) > 0 {
		return
	}
	if r.spec.Rollout.ManualPromote {
		r.awaitsPromotion = unfinished
		return
	}
	ro.Promoted = true
	r.event("promoted", fmt.Sprintf("the canary is available on %s, so the rollout goes on", words.Count(c.proven, "node")))
}

// judgeProgress runs the progress deadline, and reports whether it has passed.
func (r *round) judgeProgress() bool {
	ro, c := &r.memory.Rollout, &r.census
	// Only a new high counts, or a pod that flaps would look like progress.
	if ro.ProgressAt.IsZero() || c.proven > ro.Best || ro.Stalled && len(c.charged) < ro.Stuck {
		ro.Best = max(ro.Best, c.proven)
		ro.Progress(r.now)
	}
	deadline := r.spec.Rollout.ProgressDeadline
	if !ro.Stalled && r.elapsed(ro.ProgressAt, deadline) && r.watchedFor(deadline) && !c.warming {
		ro.Stalled, ro.Stuck = true, len(slices.DeleteFunc(slices.Clone(c.charged), func(s *spot) bool { return s.serving }))
	}
	return ro.Stalled
}

// watchedFor reports whether the planner has had a current view for long enough
// to believe that a limit has passed.
func (r *round) watchedFor(limit time.Duration) bool {
	return r.elapsed(r.resumed, min(limit, stallPatience))
}

// rollBack makes the last good revision the target until the manifest changes.
func (r *round) rollBack(good *types.Manifest) {
	ro, failed := &r.memory.Rollout, r.target.Revision
	cause := "its rollout stalled"
	if len(r.census.charged) > 0 {
		cause = "it failed on " + listNodes(r.census.charged)
	}
	r.event("rolled_back", fmt.Sprintf("going back from revision %s to %s: %s", failed, good.Revision, cause))
	ro.Rest()
	ro.Failed, ro.FailedBecause = failed, cause
	r.target, r.basis.target = good, good.Revision
	r.lookAtRows()
	r.sortSpots()
	r.revert()
	r.takeCensus()
}

// forNewPod returns the manifest that a new pod gets.
func (r *round) forNewPod() *types.Manifest {
	if good := r.lastGood(); good != nil && (r.inCanary() || r.spec.Rollout.Paused || r.memory.Rollout.Stalled) {
		return good
	}
	return r.target
}

// takeCanarySlot reports whether one more pod may have a manifest.
func (r *round) takeCanarySlot(manifest *types.Manifest) bool {
	if manifest.Revision != r.target.Revision || !r.inCanary() {
		return true
	}
	if r.census.canaries >= r.spec.Rollout.Canary {
		return false
	}
	r.census.canaries++
	return true
}
