package rollout

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Wave is the nodes that have one value of the label rollout.by. Without that, every
// node is in the zero Wave.
type Wave struct {
	// rank is a place in rollout.order, or one of the ranks below.
	rank  int
	value string
}

const (
	byName = math.MaxInt32 + iota - 2
	unlabelled
	nowhere
)

// maxValueBytes keeps a wave's name small enough to store. Values that start with the
// same so many bytes are one wave.
const maxValueBytes = 63

// WaveOf returns the wave of a node with these labels.
func WaveOf(waves *types.Waves, set labels.Set) Wave {
	if waves.By == "" {
		return Wave{}
	}
	value, labelled := set[waves.By]
	if !labelled {
		return Wave{rank: unlabelled}
	}
	if at := slices.Index(waves.Order, value); at >= 0 {
		return Wave{rank: at, value: value}
	}
	if len(value) > maxValueBytes {
		value = strings.ToValidUTF8(value[:maxValueBytes], "")
	}
	return Wave{rank: byName, value: value}
}

// Name returns "az=a", "!az" for the nodes with no such label, or "" if there are no waves.
func (w Wave) Name(by string) string {
	switch {
	case by == "":
		return ""
	case w.rank == unlabelled:
		return "!" + by
	default:
		return by + "=" + w.value
	}
}

// WaveCount counts the pods of one wave. Those on cordoned nodes are in none.
type WaveCount struct {
	Wave Wave
	// Up are on nodes that are up. Of those, Updated have the intent that they should.
	Up, Updated, Available int
	// Behind are the ones that the rollout must still reach, and Candidates those of them
	// that canary_selector allows.
	Behind, Candidates int
	Charged            int
	// used is the part of the wave's budget that is taken.
	used int
}

func compareWaves(a, b WaveCount) int {
	return cmp.Or(cmp.Compare(a.Wave.rank, b.Wave.rank), cmp.Compare(a.Wave.value, b.Wave.value))
}

// Front is the nodes whose turn it is.
type Front struct {
	Wave Wave
	// Candidates is set while the turn is only of the nodes that canary_selector allows.
	Candidates bool
}

// Has reports whether it is the turn of an uncordoned node.
func (f Front) Has(wave Wave, candidate bool) bool {
	return wave == f.Wave && (candidate || !f.Candidates)
}

// waiting returns how many of a wave's pods would have their turn with it.
func (f Front) waiting(w WaveCount) int {
	if f.Candidates {
		return w.Candidates
	}
	return w.Behind
}

// FrontOf returns whose turn it is: that of the wave which has begun, until it ends,
// and then that of the first with work left.
func FrontOf(p Policy, ro setstate.Rollout, t Tally) Front {
	f := Front{Candidates: p.Waves.CanarySelector != nil && p.InCanary(ro)}
	if p.Waves.By == "" {
		return f
	}
	at := slices.IndexFunc(t.Waves, func(w WaveCount) bool {
		if ro.Wave != "" {
			return w.Wave.Name(p.Waves.By) == ro.Wave
		}
		return f.waiting(w)+w.Charged > 0
	})
	if f.Wave.rank = nowhere; at >= 0 {
		f.Wave = t.Waves[at].Wave
	}
	return f
}

// Has reports whether the set has a pod in a wave.
func (t *Tally) Has(wave Wave) bool { return t.of(wave).Wave == wave }

func (t *Tally) of(wave Wave) WaveCount {
	if at, found := slices.BinarySearchFunc(t.Waves, WaveCount{Wave: wave}, compareWaves); found {
		return t.Waves[at]
	}
	return WaveCount{Wave: Wave{rank: nowhere}}
}

// BudgetOf returns how many pods may be unavailable while it is a front's turn.
func (t *Tally) BudgetOf(p Policy, f Front) int {
	if p.Waves.By == "" || f.Wave.rank == nowhere {
		return t.Budget
	}
	return max(1, p.MaxUnavailable.Of(t.of(f.Wave).Up))
}

// reached reports whether a wave's turn has come, or need not be waited for.
func (p Policy) reached(ro setstate.Rollout, wave Wave) bool {
	if p.Waves.By == "" || ro.Back {
		return true
	}
	name := wave.Name(p.Waves.By)
	return name == ro.Wave || slices.Contains(ro.Baked, name)
}
