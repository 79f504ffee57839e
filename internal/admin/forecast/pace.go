package forecast

import (
	"math"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// waveRounds is for how many rounds waves keep their order, so that a forecast shows
// a node which would stop the later ones.
const waveRounds = 12

// pace is the waves that a set has yet to go through, and their bake.
type pace struct {
	waves     []string
	waveCount int
	bake      string
}

func paceOf(p *plan.Preview, set *fleet.Set) (found pace) {
	for _, w := range p.Status.Waves.List {
		if w.Updated < w.Pods {
			found.waves = append(found.waves, w.Name)
		}
	}
	found.waveCount = len(found.waves) + p.Status.Waves.After
	if set != nil && set.Spec != nil && set.Spec.Waves.Bake > 0 && !p.State.Rollout.Back && (p.Status.Canary || found.waveCount > 1) {
		found.bake = set.Spec.Waves.Bake.String()
	}
	return found
}

// hurry takes out of a spec what decides when a pod changes and not whether. A rollout
// of one pod at a time then takes one round, and not ten thousand.
//
// The budget stays until it is known to have room: pods that never become available, such
// as a charged one whose node has died, can fill it for good.
func hurry(spec *types.Spec, f *fate, available, round int) {
	spec.Rollout.MaxStarting = 0
	if f.budgetHasRoom {
		spec.Rollout.MaxUnavailable = types.Amount{Value: math.MaxInt32}
	}
	if available > spec.MinHealth {
		spec.MinHealth = 0
	}
	if f.last.Status.State != status.Stalled {
		spec.Waves.Bake = 0
	}
	if round >= waveRounds {
		spec.Waves.By = ""
	}
}
