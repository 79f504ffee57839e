package pods

import (
	"maps"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Reconsider has the pods whose manifests Verify refused ask it again at once. It does not block.
func (r *Runner) Reconsider() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pods {
		if p.state.refused {
			p.changeGoal()
		}
	}
}

// trusted returns the manifest to prepare for a revision, or why none may be.
func (p *pod) trusted(wanted *manifest.Manifest) (*manifest.Manifest, error) {
	p.locked(func() {
		// The revision may have been signed again since it was first wanted.
		if p.state.Wanted.Revision == wanted.Revision {
			wanted = p.state.Wanted.Manifest
		}
	})
	m, err := p.runner.cfg.Verify(wanted)
	if r := p.state.Current; err != nil && r.isOf(wanted) {
		m, err = r.source.With(wanted.Values)
	}
	p.locked(func() { p.state.refused = err != nil && p.state.Wanted.Revision == wanted.Revision })
	return m, err
}

// isOf reports whether m is the release's own manifest, with at most another turn or
// restart. That needs no verifying, so a key that is gone keeps no pod from its secrets.
func (r *release) isOf(m *manifest.Manifest) bool {
	return r != nil && r.source.Base == m.Base && maps.Equal(r.source.Values.Labels, m.Values.Labels)
}

// requires returns the pods that this one waits for. A refused manifest cannot keep
// the old one from starting.
func (state *podState) requires() []types.PodID {
	if state.refused && state.Current != nil {
		return state.Current.Manifest.Requires
	}
	return state.Wanted.Requires
}
