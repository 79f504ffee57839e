package plan

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/plan/fit"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
)

// admission brings each node that needs a manifest to the rollout's door.
type admission struct {
	set   *subject
	state setstate.State
	door  *rollout.Door
	// acting are the nodes that have been given an action, in that order.
	acting decisions
}

func (a *admission) act(d *decision, action Action) {
	d.action, d.hold, a.acting = action, rollout.NoHold, append(a.acting, d)
}

// request is the only way to a grant. gate is asked only of a node that the door admits.
func (a *admission) request(d *decision, action Action, change rollout.Change, w want, gate func() *fit.Gate) {
	pod := d.rolloutPod(a.set)
	grant, hold := a.door.Admit(pod, change, w.change(a.set, &d.observation))
	if hold == rollout.NoHold && gate != nil {
		d.gate = gate()
	}
	d.hold = hold
	if hold == rollout.NoHold && d.gate == nil {
		a.door.Pass(pod, grant)
		d.grant = grant
		a.act(d, action)
	}
}

// repair puts back the intents that something else deleted or edited.
func (a *admission) repair(nodes decisions) {
	for _, d := range nodes {
		switch {
		case !d.kept() || !d.damaged || d.awaitsRecovery(a.set):
		case d.meant != nil:
			a.request(d, Repair, rollout.Restore, want{Manifest: d.meant}, nil)
		case a.set.Freeze != nil:
			d.hold = rollout.HoldPaused
		default:
			w := a.set.wantNew(&d.observation, a.state.Rollout)
			a.request(d, Repair, rollout.Reinstall, w, d.fit(a.set, w).CannotRun)
		}
	}
}

// update gives as many pods what they should run as the rollout allows.
func (a *admission) update(nodes decisions) {
	s, ro := a.set, a.state.Rollout
	type turn struct {
		*decision
		order int
	}
	var turns []turn
	for _, d := range nodes {
		if !d.owned() || d.damaged || d.rewound || d.current() {
			continue
		}
		// A replica whose removal is held keeps its charge, which a newer revision can end.
		if pod := d.rolloutPod(s); d.kept() || d.removal == removalHeld && rollout.Charged(ro, pod) {
			turns = append(turns, turn{d, rollout.Turn(ro, pod)})
		}
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return a.order - b.order })
	for _, t := range turns {
		pod := t.fit(s, t.want)
		if gate := pod.CannotRun(); gate != nil && !t.down {
			t.gate = gate
			continue
		}
		a.request(t.decision, Update, rollout.Update, t.want, func() *fit.Gate {
			return cmp.Or(pod.CannotRun(), unknownWave(s, ro, t.decision), pod.Update(t.pod.Intent, s.order))
		})
	}
}

// acquire gives the set a pod on each node: the one that is there, if any.
func (a *admission) acquire(gains decisions) {
	a.door.Welcome(gains.count(func(d *decision) bool { return d.occupied() && !d.down }))
	for _, d := range gains {
		switch {
		case a.set.Freeze != nil:
			d.hold = rollout.HoldPaused
		case d.taken():
			a.act(d, TakeOver)
		case d.pod.Intent != nil:
			a.act(d, Adopt)
		case d.awaitsRecovery(a.set):
		case d.rewound:
			a.request(d, Schedule, rollout.Restore, want{Manifest: d.running(a.set)}, nil)
		default:
			// The rollout may have moved on since the node was placed.
			w := a.set.wantNew(&d.observation, a.state.Rollout)
			d.gate = d.fit(a.set, w).New(a.set.spec.Tolerations, a.set.order)
			if d.gate == nil {
				a.request(d, Schedule, rollout.Install, w, nil)
			}
		}
	}
}
