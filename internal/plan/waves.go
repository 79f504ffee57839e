package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/plan/fit"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// budget returns the budget that is in force.
func (o *outcome) budget() int {
	if o.set.mode != active {
		return o.tally.Budget
	}
	return o.tally.BudgetOf(o.set.policy(o.state.Rollout), o.front)
}

func waveName(s *subject, wave rollout.Wave) string { return words.Safe(wave.Name(s.spec.Waves.By)) }

// describeWaves returns the waves of a rollout that is under way. Of many, it gives
// those around the one whose turn it is.
func describeWaves(o *outcome) status.Waves {
	s, all := o.set, o.tally.Waves
	if s.spec.Waves.By == "" || s.unreported || !slices.ContainsFunc(all, func(w rollout.WaveCount) bool { return w.Behind+w.Charged > 0 }) {
		return status.Waves{}
	}
	turn := slices.IndexFunc(all, func(w rollout.WaveCount) bool { return w.Wave == o.front.Wave })
	from := max(0, min(turn-status.MaxWaves/4, len(all)-status.MaxWaves))
	to := min(len(all), from+status.MaxWaves)
	waves := status.Waves{Before: from, After: len(all) - to}
	for _, w := range all[from:to] {
		waves.List = append(waves.List, status.Wave{Name: waveName(s, w.Wave), State: waveState(o, w), Pods: w.Up, Updated: w.Updated, Available: w.Available})
	}
	return waves
}

func waveState(o *outcome, w rollout.WaveCount) status.WaveState {
	switch inTurn := w.Wave == o.front.Wave; {
	case o.phase == rollout.Stalled && (inTurn || w.Charged > 0):
		return status.WaveStalled
	case inTurn && o.phase == rollout.Baking:
		return status.WaveBaking
	case w.Charged > 0 || inTurn && o.phase == rollout.Rolling:
		return status.WaveUpdating
	case w.Behind > 0:
		return status.WaveWaiting
	default:
		return status.WaveDone
	}
}

func describeBake(o *outcome) status.Bake {
	ro := o.state.Rollout
	bake := status.Bake{Failures: len(ro.BakeFailedOn)}
	if !ro.BakeOver {
		bake.Until = o.set.policy(ro).BakeEnds(ro)
	}
	return bake
}

func bakeEnd(o *outcome) string {
	return o.set.policy(o.state.Rollout).BakeEnds(o.state.Rollout).Format(time.RFC3339)
}

// unknownWave holds back a node that may be in any wave. A rollback, and a pod that the
// rollout has broken, do not wait for that.
func unknownWave(s *subject, ro setstate.Rollout, d *decision) *fit.Gate {
	by := s.spec.Waves.By
	if by == "" || ro.Back || rollout.Recorded(ro, d.node.Name) || !d.node.Labelling.Unknown(by) {
		return nil
	}
	return &fit.Gate{Reason: status.MissingValue, Detail: whyUnknown(d.node, by) + ", so its wave is not known. See to its agent, or write that label"}
}

// waveDetail says why it is not a node's turn.
func waveDetail(o *outcome, d *decision) string {
	s := o.set
	own := "waiting for its wave, " + waveName(s, s.wave(d.node))
	switch {
	case o.front.Candidates && !s.candidate(d.node):
		return holds[rollout.HoldCanary]
	case s.wave(d.node) == o.front.Wave || o.state.Rollout.Wave == "" && len(o.tally.Charged) > 0:
		return fmt.Sprintf("%s: the rollout is waiting for %s", own, words.Some(o.tally.Charged))
	case o.phase == rollout.Baking:
		return fmt.Sprintf("%s: the wave %s bakes until %s", own, words.Safe(o.state.Rollout.Wave), bakeEnd(o))
	default:
		return fmt.Sprintf("%s: it is the turn of %s", own, words.Safe(o.state.Rollout.Wave))
	}
}

// reportWaves warns of a label or a value that no node has, and that so orders nothing.
func reportWaves(r *report, o *outcome) {
	s, waves := r.set, r.set.spec.Waves
	if waves.By == "" || len(o.tally.Waves) == 0 {
		return
	}
	if len(o.tally.Waves) == 1 && o.tally.Waves[0].Wave == rollout.WaveOf(&waves, nil) {
		r.problem(status.SpecWarning, nil, fmt.Sprintf("rollout.by is %s, and no node of the set has that label, so all are one wave. Label them, or mend the key.", waves.By))
		return
	}
	absent := slices.DeleteFunc(slices.Clone(waves.Order), func(value string) bool {
		return o.tally.Has(rollout.WaveOf(&waves, map[string]string{waves.By: value}))
	})
	// A controller's few replicas need not be in every zone.
	if len(absent) > 0 && s.controller == nil {
		r.problem(status.SpecWarning, nil, fmt.Sprintf("rollout.order lists %s, and the set has no pod on a node with that %s. Mend it if it is a slip.", words.Some(absent), waves.By))
	}
}

// reportHalt pages for a rollout that has failed its bake for good.
func reportHalt(r *report, o *outcome) {
	s, names := r.set, o.state.Rollout.BakeFailedOn
	failed := o.nodes.where(func(d *decision) bool { return slices.Contains(names, d.node.Name) })
	remedies := append(undo(o, goBack), lookAt(s, failed)...)
	r.raise(alertbook.RolloutStalled, failed, fmt.Sprintf("%s: revision %s has failed its bake", s.Ref, s.target.Revision),
		fmt.Sprintf("The pod on %s did not stay available. The bake began again, and then the pod on %s did not. The rollout goes no further.", names[0], names[1]),
		append(remedies, s.remedy("go on with no more of this bake, but only if the nodes were at fault", "rollout", "promote", "--force", s.Ref.String())))
}
