package rollout

import (
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
)

// Phase is where a rollout stands.
type Phase uint8

// The phases.
const (
	// Resting: nothing is left to do, or to prove.
	Resting Phase = iota
	// Rolling includes the canary. The progress deadline runs.
	Rolling
	Paused
	AwaitingPromotion
	Stalled
	// RollingBack: the target has just been given up for the last good revision.
	RollingBack
)

// Promotion is an operator's word that a canary may go on.
type Promotion uint8

// The promotions.
const (
	NoPromotion Promotion = iota
	// StalePromotion was given before the revision existed.
	StalePromotion
	Promoted
)

// Clock tells whether time has passed. It may note that it was asked.
type Clock interface {
	Now() time.Time
	Elapsed(since time.Time, d time.Duration) bool
	// Watched reports whether the view has been current for long enough to
	// believe that a limit has passed.
	Watched(limit time.Duration) bool
}

// Facts are what Advance goes by.
type Facts struct {
	Policy
	Tally Tally
	// Vacant is the number of nodes that await a first pod.
	Vacant    int
	Promotion Promotion
	// HighWater is an index that no intent of the set exceeds.
	HighWater kv.Index
}

// Progress is what has come of a rollout.
type Progress struct {
	Phase  Phase
	Events []events.Event
	// PromotionUsed is set if the promotion must be deleted.
	PromotionUsed bool
}

func (p *Progress) note(now time.Time, kind, message string) {
	p.Events = append(p.Events, events.Event{Time: now, Type: kind, Message: message})
}

// Advance moves a rollout on, before any pod is admitted.
func Advance(ro setstate.Rollout, f Facts, clock Clock) (setstate.Rollout, Progress) {
	var p Progress
	t, now := f.Tally, clock.Now()
	unfinished := len(t.Behind) > 0 || len(t.Charged) > 0 || f.Vacant > 0 && f.InCanary(ro)
	if !f.Unreported {
		if !unfinished && f.Vacant == 0 && t.Proven > t.used[Main] && t.used[Main] <= t.Budget && ro.Good != f.Target {
			ro.Good = f.Target
			p.note(now, "rolled_out", fmt.Sprintf("revision %s is available, and is now the last good revision", f.Target))
		}
		ro = judgeValues(ro, t)
		switch {
		case f.InCanary(ro):
			ro = judgeCanary(open(ro, f.HighWater, now), f, now, &p)
		case len(t.Charged) > 0:
			ro = open(ro, f.HighWater, now)
		case !unfinished:
			ro = closed(ro)
		}
	}
	unproven := f.Target != ro.Good && (t.used[Main] > 0 || f.Vacant > 0)
	switch {
	case unfinished && f.InCanary(ro) && canaryPassed(f):
		p.Phase = AwaitingPromotion
	case f.Paused:
		p.Phase = Paused
	case f.Unreported || !unfinished && !unproven:
		p.Phase = Resting
	default:
		ro = judgeProgress(ro, f, clock, &p)
		return ro, p
	}
	ro.Rest()
	return ro, p
}

func canaryPassed(f Facts) bool { return f.Tally.Tried >= f.Tally.Canary && len(f.Tally.Charged) == 0 }

func judgeCanary(ro setstate.Rollout, f Facts, now time.Time, p *Progress) setstate.Rollout {
	p.PromotionUsed = f.Promotion != NoPromotion
	if f.Promotion == StalePromotion {
		p.note(now, "approval_expired", "a promotion was deleted: it was given before this revision existed")
	}
	switch {
	case f.Promotion == Promoted:
		ro.Promoted = true
		p.note(now, "promoted", "an operator promoted the canary")
	case canaryPassed(f) && !f.ManualPromote:
		ro.Promoted = true
		p.note(now, "promoted", fmt.Sprintf("the canary is available on %s, so the rollout goes on", words.Count(f.Tally.Tried, "node")))
	}
	return ro
}

// judgeProgress runs the progress deadline, and gives up a revision that has failed.
func judgeProgress(ro setstate.Rollout, f Facts, clock Clock, p *Progress) setstate.Rollout {
	t := f.Tally
	if !ro.Stalled && t.suspended > 0 && t.suspended == len(t.Charged) {
		// It waits for an operator's suspension to end, which is no stall.
		ro.Rest()
		p.Phase = Rolling
		return ro
	}
	// Only a new high counts, or a pod that flaps would look like progress.
	if ro.ProgressAt.IsZero() || t.Proven > ro.Best || ro.Stalled && len(t.Charged) < ro.Stuck {
		ro.Best = max(ro.Best, t.Proven)
		ro.Progress(clock.Now())
	}
	if !ro.Stalled && clock.Elapsed(ro.ProgressAt, f.ProgressDeadline) && clock.Watched(f.ProgressDeadline) && !t.warming {
		ro.Stalled, ro.Stuck = true, t.stuck
	}
	switch {
	case f.AutoRollback && f.HasGood && ro.Good != f.Target && t.blames(ro.Stalled) && (ro.Stalled || clock.Watched(f.Timeout)):
		ro.Rest()
		ro.Failed, ro.FailedBecause = f.Target, "its rollout stalled"
		if len(t.Charged) > 0 {
			ro.FailedBecause = "it failed on " + words.Some(t.Charged)
		}
		p.Phase = RollingBack
		p.note(clock.Now(), "rolled_back", fmt.Sprintf("going back from revision %s to %s: %s", ro.Failed, ro.Good, ro.FailedBecause))
	case ro.Stalled:
		p.Phase = Stalled
	default:
		p.Phase = Rolling
	}
	return ro
}
