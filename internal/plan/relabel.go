package plan

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// labelUse is all that a set reads of a node's labels, beyond its own selector. It
// never changes.
type labelUse struct {
	// by is rollout.by, and selectors are those of the canary and of a restart.
	by         string
	selectors  []labels.Selector
	blueprints []*blueprint.Blueprint
}

func labelUseOf(s *subject) *labelUse {
	u := &labelUse{by: s.spec.Waves.By}
	if selector := s.spec.Waves.CanarySelector; selector != nil {
		u.selectors = append(u.selectors, *selector)
	}
	if s.restart != nil {
		u.selectors = append(u.selectors, s.restart.When)
	}
	for _, b := range append([]*blueprint.Blueprint{s.own, s.good}, s.trusted...) {
		if b.ReadsLabels() {
			u.blueprints = append(u.blueprints, b)
		}
	}
	return u
}

// readsRecord reports whether a label that the node itself publishes has a part.
func (u *labelUse) readsRecord(l *fleet.Labelling) bool {
	return l.FromNode(u.by) ||
		slices.ContainsFunc(u.selectors, func(s labels.Selector) bool { return s.Undecided(l.All(), l.FromNode) != "" }) ||
		slices.ContainsFunc(u.blueprints, func(b *blueprint.Blueprint) bool { return b.Awaits(l.All(), l.FromNode) != "" })
}

// differs reports whether a node must be looked at again because its labels have changed.
func (u *labelUse) differs(was, is *fleet.Labelling) bool {
	return u.by != "" && was.Differs(is, u.by) ||
		slices.ContainsFunc(u.selectors, func(s labels.Selector) bool { return was.Matches(s) != is.Matches(s) }) ||
		slices.ContainsFunc(u.blueprints, func(b *blueprint.Blueprint) bool { return was.GetsOther(is, b) })
}
