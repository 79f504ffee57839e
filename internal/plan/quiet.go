package plan

import (
	"github.com/dsfarm/dsfarm/internal/plan/fit"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
)

// quietKind says why a row needs no look until its node changes.
type quietKind uint8

const (
	notQuiet quietKind = iota
	// quietRunning is a current, available pod.
	quietRunning
	// quietSilent is a current pod of an unreported set.
	quietSilent
	// quietSpare is an eligible node that a replication controller does not need.
	quietSpare
	// quietBehind is an available pod that the rollout has yet to reach.
	quietBehind
	quietKinds
)

func quietness(s *subject, d *decision) quietKind {
	// A report that expires needs a timer, and so a look in every plan.
	steady := d.class == rollout.Available && d.health.Expires.IsZero()
	switch {
	case d.action != "" || len(d.rivals) > 0 || d.rewound || d.presumed || d.looping || d.idle() || d.restartedOnTrial(s):
		return notQuiet
	case d.spare && !d.occupied() && d.health == nil:
		return quietSpare
	case !d.kept() || !d.selected || d.misplaced != noCause || s.standsStill() && d.signedAgain(s) != nil:
		return notQuiet
	case d.current() && steady:
		return quietRunning
	case d.current() && s.unreported && !rollout.Recorded(s.stored.State.Rollout, d.node.Name):
		return quietSilent
	case d.tries(s) && s.target.Revision != s.stored.State.Rollout.Good:
		return notQuiet // it counts for the canary, though its values are old
	case steady && d.hold != rollout.NoHold && !d.cordoned() && !fit.Grows(d.pod.Intent, d.want.Manifest):
		return quietBehind
	default:
		return notQuiet
	}
}

// quietRow says which counts a row is in. It is zero for one that is not quiet.
type quietRow struct {
	// wave is nil unless the row has a pod, on an uncordoned node.
	wave                     *rollout.WaveCount
	kind                     quietKind
	spared, tried, candidate bool
}

// quietCounts stands in for the quiet rows.
type quietCounts struct {
	kinds                     [quietKinds]int
	spared, tried, candidates int
	waves                     map[rollout.Wave]*rollout.WaveCount
}

func (q *quietCounts) add(s *subject, d *decision, kind quietKind) quietRow {
	r := quietRow{kind: kind, spared: d.owned() && !d.want.target, candidate: s.candidate(d.node)}
	r.tried = kind == quietRunning && r.candidate && d.tries(s)
	if d.owned() && !d.cordoned() {
		wave := s.wave(d.node)
		if q.waves[wave] == nil {
			q.waves[wave] = &rollout.WaveCount{Wave: wave}
		}
		r.wave = q.waves[wave]
	}
	q.change(r, 1)
	return r
}

func (q *quietCounts) remove(r quietRow) {
	if r.kind == notQuiet {
		return
	}
	if q.change(r, -1); r.wave != nil && r.wave.Up == 0 {
		delete(q.waves, r.wave.Wave)
	}
}

func (q *quietCounts) change(r quietRow, by int) {
	q.kinds[r.kind] += by
	q.spared += by * one(r.spared)
	q.tried += by * one(r.tried)
	if w := r.wave; w != nil {
		behind := r.kind == quietBehind
		q.candidates += by * one(r.candidate && !r.spared)
		w.Up += by
		w.Updated += by * one(!behind)
		w.Available += by * one(r.kind != quietSilent)
		w.Behind += by * one(behind)
		w.Candidates += by * one(behind && r.candidate)
	}
}

func (q *quietCounts) counts() rollout.Quiet {
	counts := rollout.Quiet{
		Running: q.kinds[quietRunning], Behind: q.kinds[quietBehind], Silent: q.kinds[quietSilent],
		Spared: q.spared, Tried: q.tried, Candidates: q.candidates,
	}
	for _, w := range q.waves {
		counts.Waves = append(counts.Waves, *w)
	}
	return counts
}
