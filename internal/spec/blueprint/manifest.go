package blueprint

import (
	"maps"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Manifest is what one node runs. Its Revision covers the Values. Its Text does not,
// so that all nodes can share it.
type Manifest struct {
	types.Manifest
	Values manifest.Values
	// plain is the same without Values, or nil if there are none.
	plain *Manifest
}

// Base returns the revision that the manifest has on every node, before their values.
func (m *Manifest) Base() types.Revision {
	if m.plain != nil {
		return m.plain.Revision
	}
	return m.Revision
}

// With returns a manifest that has no values, for a node that has these.
func (m *Manifest) With(values manifest.Values) *Manifest {
	if values.IsZero() {
		return m
	}
	valued := &Manifest{Manifest: m.Manifest, Values: values, plain: m}
	valued.Revision = values.Revision(m.Revision)
	return valued
}

// Intent returns the manifest as it is written to intent/.
func (m *Manifest) Intent() []byte { return []byte(m.Values.Before(m.Text)) }

func (m *Manifest) is(base types.Revision, values manifest.Values) bool {
	return m != nil && m.Base() == base && m.Values.Turn == values.Turn && m.Values.Restart == values.Restart && maps.Equal(m.Values.Labels, values.Labels)
}
