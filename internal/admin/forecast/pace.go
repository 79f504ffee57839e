package forecast

import (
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
func hurry(spec *types.Spec, st status.Status, available, round int) {
	spec.Rollout.MaxUnavailable, spec.Rollout.MaxStarting = types.Amount{Value: 100, Percent: true}, 0
	if available > spec.MinHealth {
		spec.MinHealth = 0
	}
	if st.State != status.Stalled {
		spec.Waves.Bake = 0
	}
	if round >= waveRounds {
		spec.Waves.By = ""
	}
}
