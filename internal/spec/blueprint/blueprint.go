// Package blueprint says what each node runs under one revision of a set: the spec's
// manifest or an override's, with the node's own values.
package blueprint

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/spec/order"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Blueprint is one revision of a set. It never changes.
type Blueprint struct {
	// Revision is the manifest's own if there are no overrides.
	Revision  types.Revision
	Manifest  types.Manifest
	Overrides []types.Override
	// variants has one for each override, and then one for the manifest.
	variants []*Variant
}

// Variant is the manifest for one class of nodes.
type Variant struct {
	*Manifest
	// Override is the number of the override that gives it, from 1, or zero.
	Override int

	labels  []string
	arches  []manifest.Arch
	secrets bool
	signed  bool
	made    made
}

// New returns the blueprint of a spec's manifest and overrides.
func New(m types.Manifest, overrides []types.Override) *Blueprint {
	b := &Blueprint{Revision: m.Revision, Manifest: m, Overrides: overrides}
	hashed := []byte(m.Revision)
	for i, o := range overrides {
		b.variants = append(b.variants, newVariant(o.Manifest, i+1))
		hashed = fmt.Appendf(hashed, "%q%s", o.When, o.Manifest.Revision)
	}
	b.variants = append(b.variants, newVariant(m, 0))
	if len(overrides) > 0 {
		sum := sha256.Sum256(hashed)
		b.Revision = types.Revision(hex.EncodeToString(sum[:])[:len(m.Revision)])
	}
	return b
}

var perNode = []types.Feature{nodeinfo.FeatureArtifacts, nodeinfo.FeatureLookups, nodeinfo.FeatureSecrets}

func newVariant(m types.Manifest, override int) *Variant {
	v := &Variant{Manifest: &Manifest{Manifest: m}, Override: override, signed: manifest.IsSigned(m.Text)}
	if slices.ContainsFunc(m.Needs, func(need types.Feature) bool { return slices.Contains(perNode, need) }) {
		if whole, err := manifest.Parse([]byte(m.Text)); err == nil { // It has parsed before.
			v.labels, v.arches, v.secrets = whole.Labels, whole.Arches, len(whole.Secrets) > 0
		}
	}
	return v
}

// LookedUp returns the keys of the labels that the manifest looks up. Do not change it.
func (v *Variant) LookedUp() []string { return v.labels }

// Pick returns the variant for a node with these labels.
func (b *Blueprint) Pick(set labels.Set) *Variant {
	for i, o := range b.Overrides {
		if o.When.Matches(set) {
			return b.variants[i]
		}
	}
	return b.variants[len(b.Overrides)]
}

// Awaits returns an unknown label without which a node's manifest cannot be told, or "".
func (b *Blueprint) Awaits(set labels.Set, unknown func(key string) bool) string {
	for _, o := range b.Overrides {
		if key := o.When.Undecided(set, unknown); key != "" {
			return key
		}
		if o.When.Matches(set) {
			break
		}
	}
	lookedUp := b.Pick(set).labels
	if at := slices.IndexFunc(lookedUp, unknown); at >= 0 {
		return lookedUp[at]
	}
	return ""
}

// Find returns the variant that has a base revision, or nil. b may be nil.
func (b *Blueprint) Find(base types.Revision) *Variant {
	if b == nil {
		return nil
	}
	for _, v := range b.variants {
		if v.Revision == base {
			return v
		}
	}
	return nil
}

// ReadsLabels reports whether a node's labels bear on what it runs. b may be nil.
func (b *Blueprint) ReadsLabels() bool {
	return b != nil && (len(b.Overrides) > 0 || len(b.variants[0].labels) > 0)
}

// HasClaims reports whether the pod reserves something on some node.
func (b *Blueprint) HasClaims() bool {
	return slices.ContainsFunc(b.variants, func(v *Variant) bool { return !v.Claims.IsZero() })
}

// Requires returns the pods that the pod requires on some node. b may be nil.
func (b *Blueprint) Requires() (all []types.PodID) {
	if b == nil {
		return nil
	}
	for _, v := range b.variants {
		all = order.Union(all, v.Requires)
	}
	return all
}

// Node is what a variant needs to know of a node.
type Node struct {
	Labels labels.Set
	// Arch is empty if it is not known.
	Arch manifest.Arch
	Turn nodeinfo.Turn
	// Restart is empty unless the pod is to have had a new one.
	Restart string
	// Has is what the node was last given, or nil.
	Has *Manifest
}

// Missing is what a node lacks to run a manifest. At most one field is set.
type Missing struct {
	Label string
	// Unknown is a label that the node has neither published nor said that it lacks.
	Unknown string
	// Arch is the node's, for which some artifact has no checksum.
	Arch manifest.Arch
}

// String says what is missing, if something is.
func (m Missing) String() string {
	if m.Unknown != "" {
		return fmt.Sprintf("the manifest depends on the label %s, which the node has not published", m.Unknown)
	}
	if m.Label != "" {
		return fmt.Sprintf("the manifest looks up the label %s, which the node lacks", m.Label)
	}
	return fmt.Sprintf("an artifact has no sha256 for the node's architecture, %.32q", m.Arch)
}

// For returns the variant with a node's values. It must not be given to a node that
// lacks something.
func (v *Variant) For(node Node) (*Manifest, Missing) {
	values := manifest.Values{Restart: node.Restart}
	if node.Restart == "" && node.Has != nil && node.Has.Base() == v.Revision {
		values.Restart = node.Has.Values.Restart
	}
	for _, key := range v.labels {
		if _, has := node.Labels[key]; !has {
			return v.Manifest, Missing{Label: key}
		}
	}
	if v.arches != nil && node.Arch != "" && !slices.Contains(v.arches, node.Arch) {
		return v.Manifest, Missing{Arch: node.Arch}
	}
	if v.secrets {
		values.Turn = node.Turn
	}
	if len(v.labels) == 0 && values.IsZero() {
		return v.Manifest, Missing{}
	}
	fits := func(m *Manifest) bool {
		return m.Values.Turn == values.Turn && m.Values.Restart == values.Restart && m.looksUp(v.labels, node.Labels)
	}
	if node.Has != nil && node.Has.Base() == v.Revision && fits(node.Has) {
		return node.Has, Missing{}
	}
	return v.made.get(fits, func() *Manifest {
		if len(v.labels) > 0 {
			values.Labels = make(map[string]string, len(v.labels))
		}
		for _, key := range v.labels {
			values.Labels[key] = node.Labels[key]
		}
		return v.With(values)
	}), Missing{}
}
