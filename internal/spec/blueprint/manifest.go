package blueprint

import (
	"slices"
	"sync"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/labels"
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

// looksUp reports whether the manifest's labels are just these keys of a node's.
func (m *Manifest) looksUp(keys []string, node labels.Set) bool {
	return len(m.Values.Labels) == len(keys) && !slices.ContainsFunc(keys, func(key string) bool {
		value, has := m.Values.Labels[key]
		return !has || value != node[key]
	})
}

// maxMade covers a label such as a zone. One that differs on each node gains nothing.
const maxMade = 32

// made holds the first manifests that were made of a variant, so that nodes with equal
// values share one. It is safe for concurrent use.
type made struct {
	mu        sync.Mutex
	manifests []*Manifest
}

func (c *made) get(fits func(*Manifest) bool, create func() *Manifest) *Manifest {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.IndexFunc(c.manifests, fits); at >= 0 {
		return c.manifests[at]
	}
	m := create()
	if len(c.manifests) < maxMade {
		c.manifests = append(c.manifests, m)
	}
	return m
}
