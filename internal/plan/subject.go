package plan

import (
	"cmp"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/fit"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// mode is what a set may do.
type mode uint8

const (
	active mode = iota + 1
	disabled
	invalid
	deleted
	// frozen is a set whose stored state is lost.
	frozen
)

// subject is the set that a plan is for.
type subject struct {
	fleet.Excerpt
	prefix keys.Prefix
	stored *setstate.Folder
	mode   mode
	// lost says what is wrong with the set's stored state, and resetting is set if
	// an operator has said to start afresh.
	lost      string
	resetting bool
	approval  approval
	restart   *fleet.Restart
	// unbounded is rollout.Policy.Unbounded.
	unbounded bool

	// spec is noSpec unless the set has a valid one.
	spec *types.Spec
	// controller is nil unless spec is that of a replication controller.
	controller *rc.Spec
	// own is the spec's revision, if it has one, and target the one that is being rolled out.
	own, target *blueprint.Blueprint
	// good is the last good revision, if it is at hand.
	good *blueprint.Blueprint
	// trusted are the revisions whose manifests need no canary. It is empty if the target is good.
	trusted []*blueprint.Blueprint
	// order is for the gate requires.
	order    fit.Order
	labelUse *labelUse
	// rivals are the other enabled sets with this pod id.
	rivals []rival
	// heard is set if some node of the set has an agent, or has reported on its pod.
	// Without that, and without a canary, the set is unreported.
	heard, unreported bool
	// rewound is set while some pod awaits recovery. The set then stands still.
	rewound bool
}

type rival struct {
	ds.Rival
	set *fleet.Set
}

// noSpec has the default min_ready, for reporting on a set whose spec cannot say.
var noSpec = &types.Spec{Rollout: types.Rollout{MinReady: 10 * time.Second}}

func newSubject(e fleet.Excerpt, stored *setstate.Folder, prefix keys.Prefix) *subject {
	s := &subject{Excerpt: e, prefix: prefix, stored: stored, spec: noSpec}
	s.approval, s.restart = readApproval(e.Approval), fleet.ParseRestart(e.Restart)
	switch {
	case e.Set == nil:
		s.mode = deleted
	case e.Invalid != nil:
		s.mode = invalid
	case e.Set.Spec.Disabled:
		s.mode = disabled
	default:
		s.mode = active
	}
	if s.mode == active || s.mode == disabled {
		s.spec, s.controller, s.own = e.Set.Spec, e.Set.Controller, e.Set.Blueprint
	}
	s.good = s.blueprint(stored.State.Rollout.Good)
	s.aim(cmp.Or(s.own, s.blueprint(stored.State.Current()), blueprint.New(types.Manifest{Revision: stored.State.Current()}, nil)))
	s.recall()
	s.labelUse = labelUseOf(s)
	for _, peer := range e.Peers {
		if peer.Active() && (s.mode == active || s.mode == deleted) {
			full := peer.Set.Controller != nil && peer.Pods >= peer.Set.Controller.Replicas
			s.rivals = append(s.rivals, rival{ds.Rival{Set: peer.Ref, Older: e.Set != nil && peer.Set.OlderThan(e.Set), Full: full}, peer.Set})
		}
	}
	return s
}

func (s *subject) aim(target *blueprint.Blueprint) {
	s.target, s.trusted = target, nil
	state := s.stored.State
	if target.Revision == state.Rollout.Good {
		return
	}
	for _, b := range []*blueprint.Blueprint{s.good, s.blueprint(state.PassedBefore(target.Revision))} {
		if b != nil && b.Revision != target.Revision {
			s.trusted = append(s.trusted, b)
		}
	}
}

// recall applies the stored state: a rollback, or the loss of what the set needs
// to keep within its limits.
func (s *subject) recall() {
	ro := s.stored.State.Rollout
	rolledBack := s.spec != noSpec && ro.Failed == s.target.Revision
	switch {
	case s.mode == deleted && s.Pods == 0:
	case s.stored.Lost != "":
		s.lost = s.prefix.Arg(keys.State(s.Ref)) + " " + s.stored.Lost
	case rolledBack && s.good == nil:
		s.lost = s.prefix.Arg(keys.Manifest(s.Ref, ro.Good)) + ", the revision that the set was rolled back to, is missing or damaged"
	case rolledBack:
		s.aim(s.good)
	}
	s.resetting = s.lost != "" && s.approval.reset
	if s.lost != "" && !s.resetting {
		s.mode = frozen
	}
}

// standsStill reports whether the set may update and remove no pod.
func (s *subject) standsStill() bool { return s.rewound || s.Freeze != nil }

// entry returns the spec's key as the plan read it.
func (s *subject) entry() kv.Entry {
	if s.Set == nil {
		return kv.Entry{Key: keys.Spec(s.Ref)}
	}
	return s.Set.Entry
}

// rolledBack reports whether the spec's own manifest has been given up.
func (s *subject) rolledBack() bool { return s.target != s.own }

// blueprint returns a revision that the set knows, or nil.
func (s *subject) blueprint(revision types.Revision) *blueprint.Blueprint {
	if s.own != nil && revision == s.own.Revision {
		return s.own
	}
	if b := s.stored.Blueprints[revision]; b != nil && b.Manifest.ID == s.PodID {
		return b
	}
	return nil
}

// variant returns the manifest with a base revision, if some revision of the set has it.
func (s *subject) variant(base types.Revision) *blueprint.Variant {
	if v := s.own.Find(base); v != nil {
		return v
	}
	for _, past := range s.stored.State.History {
		if v := s.blueprint(past.Revision).Find(base); v != nil {
			return v
		}
	}
	return nil
}

// knows reports whether a manifest is of the spec, or of a revision in the history.
func (s *subject) knows(m *blueprint.Manifest) bool {
	return s.variant(m.Base()) != nil || s.stored.State.Knows(m.Base())
}

// asKnown returns a manifest in the set's own words, if it has any for it.
func (s *subject) asKnown(m *blueprint.Manifest) *blueprint.Manifest {
	if v := s.variant(m.Base()); v != nil {
		return v.With(m.Values)
	}
	return m
}

// isGood reports whether a manifest is one of the last good revision's.
func (s *subject) isGood(m *blueprint.Manifest) bool {
	return m.Base() == s.stored.State.Rollout.Good || s.good.Find(m.Base()) != nil
}

// readsLabels reports whether a relabelling can change what a node should run, or when.
func (s *subject) readsLabels() bool {
	return s.labelUse.by != "" || len(s.labelUse.selectors)+len(s.labelUse.blueprints) > 0
}

func (s *subject) policy(ro setstate.Rollout) rollout.Policy {
	pace := s.spec.Rollout
	pace.Paused = pace.Paused || s.standsStill()
	return rollout.Policy{
		Rollout: pace, Waves: &s.spec.Waves, MinHealth: s.spec.MinHealth, Timeout: s.spec.Timeout,
		Target: s.target.Revision, HasGood: s.blueprint(ro.Good) != nil, Unreported: s.unreported, Unbounded: s.unbounded,
	}
}

// wave returns when a node's turn comes.
func (s *subject) wave(node *fleet.Node) rollout.Wave {
	return rollout.WaveOf(&s.spec.Waves, node.Labels)
}

// candidate reports whether a node may be the canary.
func (s *subject) candidate(node *fleet.Node) bool {
	return s.spec.Waves.CanarySelector == nil || node.Labelling.Matches(*s.spec.Waves.CanarySelector)
}
