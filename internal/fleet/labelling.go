package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Labelling is a node's labels: those that operators wrote, over those that its agent
// published. It never changes, and nodes with equal labels share one. A node that does
// not exist, or whose labels cannot be read, has a nil one, which nothing matches.
type Labelling struct {
	all       labels.Set
	published *nodeinfo.Published
	// overruled are the written keys that a node could have published.
	overruled []string
	// written is a digest of the value under labels/node/.
	written [sha256.Size]byte
}

func merge(written labels.Set, published *nodeinfo.Published) *Labelling {
	l := &Labelling{all: labels.Set{}, published: published}
	if published != nil {
		maps.Copy(l.all, published.Labels)
	}
	for key, value := range written {
		l.all[key] = value
		if nodeinfo.Publishable(key) {
			l.overruled = append(l.overruled, key)
		}
	}
	return l
}

// sharedLabelling returns the one Labelling for some written labels and a node's record.
func (s *State) sharedLabelling(digest [sha256.Size]byte, written labels.Set, record *nodeinfo.Node) *Labelling {
	var published *nodeinfo.Published
	if record != nil {
		published = record.Published
	}
	text, _ := json.Marshal(published) // strings and a number always encode
	return s.labellings.get(append(text, digest[:]...), func([]byte) *Labelling {
		l := merge(written, published)
		l.written = digest
		return l
	})
}

// decodePublished takes labels that make no sense as unknown, and drops the keys that are not a node's to give.
func decodePublished(value []byte) *nodeinfo.Published {
	var p nodeinfo.Published
	if json.Unmarshal(value, &p) != nil || p.Labels == nil {
		return &nodeinfo.Published{}
	}
	maps.DeleteFunc(p.Labels, func(key, _ string) bool { return !nodeinfo.Publishable(key) })
	return &p
}

// All returns the labels that selectors go by. Do not change it.
func (l *Labelling) All() labels.Set {
	if l == nil {
		return nil
	}
	return l.all
}

// Written returns the labels that operators wrote.
func (l *Labelling) Written() labels.Set { return l.part(false) }

// Published returns the node's own labels, less those that an operator has overruled.
func (l *Labelling) Published() labels.Set { return l.part(true) }

func (l *Labelling) part(fromNode bool) labels.Set {
	part := labels.Set{}
	for key, value := range l.All() {
		if l.FromNode(key) == fromNode {
			part[key] = value
		}
	}
	return part
}

// FromNode reports whether it is the node's record that says whether it has a label.
func (l *Labelling) FromNode(key string) bool {
	return l != nil && nodeinfo.Publishable(key) && !slices.Contains(l.overruled, key)
}

// Unknown reports whether nobody has said whether the node has a label.
func (l *Labelling) Unknown(key string) bool { return l.FromNode(key) && !l.published.Knows(key) }

// Awaits returns an unknown label without which a selector cannot be judged, or "".
func (l *Labelling) Awaits(selector labels.Selector) string {
	return selector.Undecided(l.All(), l.Unknown)
}

// Matches reports whether the labels are known to satisfy a selector.
func (l *Labelling) Matches(selector labels.Selector) bool {
	return l != nil && selector.Matches(l.all) && l.Awaits(selector) == ""
}

// Differs reports whether two labellings say different things of a key.
func (l *Labelling) Differs(other *Labelling, key string) bool {
	before, had := l.All()[key]
	now, has := other.All()[key]
	return before != now || had != has || l.Unknown(key) != other.Unknown(key)
}

// GetsOther reports whether a blueprint has different manifests for two labellings.
func (l *Labelling) GetsOther(other *Labelling, b *blueprint.Blueprint) bool {
	variant := b.Pick(other.All())
	return variant != b.Pick(l.All()) || slices.ContainsFunc(variant.LookedUp(), func(key string) bool { return l.Differs(other, key) }) ||
		b.Awaits(l.All(), l.Unknown) != b.Awaits(other.All(), other.Unknown)
}

// Selection is how a spec stands to a node.
type Selection struct {
	Selected bool
	// FromNode is set if the written labels alone do not settle that.
	FromNode bool
	// Awaits, unless empty, is an unknown label that would. Selected is then false.
	Awaits string
}

// Selection judges a node of some name that has these labels.
func (l *Labelling) Selection(name types.NodeName, spec *types.Spec) Selection {
	if l == nil || spec.NodeName != "" && spec.NodeName != name {
		return Selection{}
	}
	s := Selection{FromNode: spec.Selector.Undecided(l.all, l.FromNode) != ""}
	if s.FromNode {
		s.Awaits = l.Awaits(spec.Selector)
	}
	s.Selected = s.Awaits == "" && spec.Selector.Matches(l.all)
	return s
}

// Selection returns how a spec stands to the node.
func (n *Node) Selection(spec *types.Spec) Selection { return n.Labelling.Selection(n.Name, spec) }

// Published returns what the node's agent says of it in labels, or nil.
func (n *Node) Published() *nodeinfo.Published {
	if n.Record == nil {
		return nil
	}
	return n.Record.Published
}

// Rewritten returns the labels that the node would have if operators wrote others.
func (n *Node) Rewritten(written labels.Set) *Labelling { return merge(written, n.Published()) }
