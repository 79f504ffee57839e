package rollout

import (
	"fmt"
	"slices"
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
	// Baking: the canary or a wave is available, and must stay so for a time.
	Baking
	Paused
	AwaitingPromotion
	Stalled
	// RollingBack: the target has just been given up for the last good revision.
	RollingBack
)

// Promotion is an operator's word that a canary, or a wave that bakes, may go on.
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
	// Vacant is the number of nodes that await a first pod, and Expected that of those
	// which will once the pods that it requires have come.
	Vacant, Expected int
	Promotion        Promotion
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
	unfinished := t.behind > 0 || len(t.Charged) > 0 || f.Vacant+f.Expected > 0 && f.InCanary(ro) ||
		f.Halted(ro) || now.Before(f.BakeEnds(ro))
	baking := false
	if !f.Unreported {
		if !unfinished && f.Vacant == 0 && t.Proven > t.used && t.used <= t.Budget && ro.Good != f.Target {
			ro.Good = f.Target
			p.note(now, "rolled_out", fmt.Sprintf("revision %s is available, and is now the last good revision", f.Target))
		}
		inCanary := f.InCanary(ro)
		if inCanary || len(t.Charged) > 0 {
			ro = open(ro, f.HighWater, now)
		}
		ro, baking = judgeStages(ro, f, unfinished, clock, &p)
		if !inCanary && !unfinished {
			ro = closed(ro)
		}
	}
	unproven := f.Target != ro.Good && (t.used > 0 || f.Vacant > 0)
	switch {
	case unfinished && f.InCanary(ro) && canaryPassed(f) && !baking && !f.Halted(ro):
		p.Phase = AwaitingPromotion
	case f.Paused:
		p.Phase = Paused
	case baking:
		p.Phase = Baking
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

// judgeProgress runs the progress deadline, and gives up a revision that has failed.
func judgeProgress(ro setstate.Rollout, f Facts, clock Clock, p *Progress) setstate.Rollout {
	t := f.Tally
	if !ro.Stalled && !f.Halted(ro) && (t.suspended > 0 && t.suspended == len(t.Charged) || f.Expected > 0 && f.Vacant+t.behind+t.used == 0) {
		// It waits for an operator's suspension to end, or for another set, which is no stall.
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
	if f.Halted(ro) {
		ro.Stalled, ro.Stuck = true, 0
	}
	switch {
	case f.AutoRollback && f.HasGood && ro.Good != f.Target && t.blames(ro.Stalled) && (ro.Stalled || clock.Watched(f.Timeout)):
		ro.Rest()
		ro.Failed, ro.FailedBecause = f.Target, "its rollout stalled"
		if f.Halted(ro) {
			ro.FailedBecause = "it failed its bake on " + words.Some(sortedSet(slices.Clone(ro.BakeFailedOn)))
		} else if len(t.Charged) > 0 {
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
