package plan

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
)

// want is what a node should run under one revision of its set.
type want struct {
	*blueprint.Manifest
	// missing is zero unless the node cannot be given that.
	missing blueprint.Missing
	// target is set if the revision is the rollout's, and changes what the node runs.
	target bool
}

// want returns what a node should run. Nothing else says so.
func (s *subject) want(o *observation) want { return s.wantUnder(s.target, o) }

// wantNew returns what a node gets as its first pod. One that is down can prove
// nothing, so it too gets the last good revision, and is updated when it returns.
func (s *subject) wantNew(o *observation, ro setstate.Rollout) want {
	if policy := s.policy(ro); policy.WithheldFrom(ro, s.wave(o.node)) || policy.HasGood && o.down {
		return s.wantUnder(s.blueprint(ro.Good), o)
	}
	return o.want
}

func (s *subject) wantUnder(b *blueprint.Blueprint, o *observation) want {
	variant, has := b.Pick(o.node.Labels), o.has()
	same := func(trusted *blueprint.Blueprint) bool {
		return trusted.Pick(o.node.Labels).Revision == variant.Revision
	}
	w := want{target: b == s.target && !slices.ContainsFunc(s.trusted, same)}
	// Labels that do not select the node say nothing of what it should run.
	if !o.selected && has != nil && b.Find(has.Base()) != nil {
		w.Manifest = has
		return w
	}
	if awaited := b.Awaits(o.node.Labels, o.node.Labelling.Unknown); awaited != "" {
		w.Manifest, w.missing = variant.Manifest, blueprint.Missing{Unknown: awaited}
		return w
	}
	w.Manifest, w.missing = variant.For(blueprint.Node{Labels: o.node.Labels, Arch: o.node.Arch(), Turn: o.turn(has), Restart: s.restartName(o), Has: has})
	return w
}

// has returns the manifest that the node was last given, if that is known.
func (o *observation) has() *blueprint.Manifest {
	if o.rewound {
		return o.pod.Reality
	}
	if m := cmp.Or(o.meant, o.pod.Intent); m != fleet.Unreadable {
		return m
	}
	return nil
}

// turn returns what the node's agent asks for, or else what it was last granted.
func (o *observation) turn(has *blueprint.Manifest) nodeinfo.Turn {
	switch {
	case has == nil:
		return ""
	case o.health != nil && o.health.Asks != "" && !o.rewound:
		return o.health.Asks
	default:
		return has.Values.Turn
	}
}

// tries reports whether the node has what the target brings, whatever its values.
func (o *observation) tries(s *subject) bool {
	has := o.has()
	if has == nil || s.target.Find(has.Base()) == nil {
		return false
	}
	knows := func(trusted *blueprint.Blueprint) bool { return trusted.Find(has.Base()) != nil }
	return !slices.ContainsFunc(s.trusted, knows) || o.want.target && has.Base() == o.want.Base()
}

// change returns the want as the rollout's door sees it.
func (w want) change(s *subject, o *observation) rollout.Want {
	has := o.has()
	return rollout.Want{Manifest: w.Manifest, Target: w.target, Revalues: has != nil && s.isGood(has) && s.isGood(w.Manifest)}
}

// whyUpdated names the difference between what a node has and what it should run.
func whyUpdated(s *subject, d *decision) string {
	switch has := d.has(); {
	case s.target.Find(has.Base()) == nil:
		return "the manifest changed"
	case has.Base() != d.want.Base():
		return "another override matches the node"
	case has.Values.Restart != d.want.Values.Restart:
		return "an operator asked for a restart"
	case has.Values.Turn != d.want.Values.Turn:
		return "a secret changed"
	default:
		return "a label that the manifest looks up changed"
	}
}
