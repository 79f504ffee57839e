package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
)

const (
	// bakeTries is how often one bake may fail before the rollout waits for an operator.
	// Without a limit, pods that fail now and then would hold it for ever and page nobody.
	bakeTries = 2
	// maxBaked bounds that list. A wave that drops off it bakes again, if it has another turn.
	maxBaked = 200
)

// Halted reports whether the rollout has failed its bake for good.
func (p Policy) Halted(ro setstate.Rollout) bool {
	return p.Waves.Bake > 0 && len(ro.BakeFailedOn) >= bakeTries
}

// BakeEnds returns when the present bake is over, or zero if none has begun.
func (p Policy) BakeEnds(ro setstate.Rollout) time.Time {
	if p.Waves.Bake == 0 || ro.BakeBegan.IsZero() {
		return time.Time{}
	}
	return ro.BakeBegan.Add(p.Waves.Bake)
}

// bakeAgain is for a wave that gets new values, which no bake so far has seen.
func bakeAgain(ro setstate.Rollout, wave string) setstate.Rollout {
	if at := slices.Index(ro.Baked, wave); at >= 0 {
		ro.Baked = slices.Delete(slices.Clone(ro.Baked), at, at+1)
	}
	ro.BakeBegan, ro.BakeOver = time.Time{}, false
	return ro
}

// A stage is something that bakes before the rollout goes on: the canary, a canary
// of changed values, or a wave. One bake serves all that are finished together.
type finished struct{ canary, values, wave bool }

// judgeStages ends the stages that have baked, and reports whether one still is baking.
// more is set if the rollout has work left.
func judgeStages(ro setstate.Rollout, f Facts, more bool, clock Clock, p *Progress) (setstate.Rollout, bool) {
	t, now, inCanary := f.Tally, clock.Now(), f.InCanary(ro)
	front := FrontOf(f.Policy, ro, t)
	done := finished{
		canary: inCanary && canaryPassed(f), values: valuesTried(ro, t),
		wave: ro.Wave != "" && len(t.Charged) == 0 && front.waiting(t.of(front.Wave)) == 0,
	}
	if done.wave && inCanary && !done.canary && !done.values {
		ro.Wave, done.wave = "", false // the canary goes on in the next
	}
	promoted := judgePromotion(ro, f, now, p)
	bakes := f.Waves.Bake > 0 && more && !ro.Back && (done.canary || done.values || done.wave && !slices.Contains(ro.Baked, ro.Wave))
	switch {
	case promoted && inCanary:
		ro.Promoted = true
		p.note(now, "promoted", "an operator promoted the canary")
		return nextStage(ro), false
	case promoted:
		p.note(now, "promoted", "an operator ended the bake")
		return endStages(ro, finished{values: done.values, wave: !done.values}, now, p), false
	case f.Halted(ro):
		return ro, false
	case bakes && ro.BakeBegan.IsZero():
		ro.BakeBegan = setstate.Stamp(now)
		p.note(now, "baking", fmt.Sprintf("%s is available, and must stay so for %s", stageName(ro, done), f.Waves.Bake))
	}
	if bakes && (!clock.Elapsed(ro.BakeBegan, f.Waves.Bake) || !clock.Watched(f.Waves.Bake) && !ro.BakeOver) {
		return ro, true
	}
	if done.canary && f.ManualPromote {
		ro.ValuesProven, ro.BakeOver = ro.ValuesProven || done.values, bakes
		return ro, false
	}
	if done.canary {
		ro.Promoted = true
		p.note(now, "promoted", fmt.Sprintf("the canary is available on %s, so the rollout goes on", words.Count(t.Tried, "node")))
	}
	return endStages(ro, done, now, p), false
}

// judgePromotion uses up a promotion, and reports whether it counts. One that were left
// until a bake began would skip a bake that its giver never saw.
func judgePromotion(ro setstate.Rollout, f Facts, now time.Time, p *Progress) bool {
	awaited := f.InCanary(ro) || f.Waves.Bake > 0 && (!ro.BakeBegan.IsZero() || len(ro.BakeFailedOn) > 0)
	p.PromotionUsed = f.Promotion != NoPromotion && (awaited || f.Waves.Bake > 0)
	switch {
	case !p.PromotionUsed:
	case f.Promotion == StalePromotion:
		p.note(now, "approval_expired", "a promotion was deleted: it was given before this revision existed")
	case !awaited:
		p.note(now, "approval_expired", "a promotion was deleted: there was no canary or bake to end")
	default:
		return true
	}
	return false
}

func stageName(ro setstate.Rollout, done finished) string {
	if done.canary || done.values {
		return "the canary"
	}
	return "the wave " + ro.Wave
}

func endStages(ro setstate.Rollout, done finished, now time.Time, p *Progress) setstate.Rollout {
	if done == (finished{}) {
		return ro
	}
	ro.ValuesProven = ro.ValuesProven || done.values
	if done.wave && !done.canary && ro.Wave != "" && !slices.Contains(ro.Baked, ro.Wave) {
		ro.Baked = append(slices.Clone(ro.Baked[max(0, len(ro.Baked)+1-maxBaked):]), ro.Wave)
		p.note(now, "wave_done", fmt.Sprintf("the wave %s is done", ro.Wave))
	}
	return nextStage(ro)
}

func nextStage(ro setstate.Rollout) setstate.Rollout {
	ro.Wave, ro.BakeBegan, ro.BakeOver, ro.BakeFailedOn = "", time.Time{}, false, nil
	return ro
}
