package reference

import (
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/setstate"
)

// cost is the budget that a step draws on.
type cost uint8

const (
	free cost = iota
	costsRemoval
	costsScaleDown
	costsUpdate
)

// removalBucket keeps Guard.Removed to sixty entries.
const removalBucket = removalWindow / 60

// Spend returns the memory to commit together with these steps.
func Spend(m setstate.State, steps []Step, now time.Time) setstate.State {
	m = m.Clone()
	m.Spent++
	for _, step := range steps {
		switch step.cost {
		case costsRemoval:
			spendRemoval(&m.Guard, now)
		case costsScaleDown:
			m.Scale.Lowered = max(0, m.Scale.Lowered-1)
		case costsUpdate:
			m.Rollout.Progress(now)
		case free:
		}
	}
	return m
}

func spendRemoval(g *setstate.Guard, now time.Time) {
	g.Approved = max(0, g.Approved-1)
	g.Removed = slices.DeleteFunc(g.Removed, func(r setstate.Removal) bool { return now.Sub(r.At) > removalWindow })
	at := setstate.Stamp(now).Truncate(removalBucket).Add(removalBucket)
	if last := len(g.Removed) - 1; last >= 0 && g.Removed[last].At.Equal(at) {
		g.Removed[last].Count++
	} else {
		g.Removed = append(g.Removed, setstate.Removal{At: at, Count: 1})
	}
}

func recentRemovals(g *setstate.Guard, now time.Time) (count int) {
	for _, r := range g.Removed {
		if now.Sub(r.At) <= removalWindow {
			count += r.Count
		}
	}
	return count
}
