package pods

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// Arch is what node.arch stands for.
const Arch = manifest.Arch(runtime.GOARCH)

// nodeValues is what a release keeps of the node as it was when the release was prepared.
type nodeValues struct {
	Address netip.Addr `json:"address,omitzero"`
}

// scope gives the values of r's look-ups. It must give the same ones to a later
// agent, so it reads only what is stored with r or in the root.
func (p *pod) scope(r *release) manifest.Scope {
	return func(name lookup.Name) (string, error) {
		switch name.Kind {
		case lookup.NodeName:
			return string(p.runner.cfg.Node), nil
		case lookup.NodeArch:
			return string(Arch), nil
		case lookup.NodeAddress:
			if !r.Node.Address.IsValid() {
				return "", errors.New("node.address has no value, as this host has no default route; start the agent with --address")
			}
			return r.Node.Address.String(), nil
		case lookup.Artifact:
			return p.artifactPath(r, name.Key), nil
		case lookup.File:
			return p.filesOf(r).path(name.Key), nil
		case lookup.Secret, lookup.SecretFile:
			return p.lookUpSecret(r, name)
		default:
			return "", fmt.Errorf("this agent cannot look up %s; upgrade it", name)
		}
	}
}

// resolve sets r.Manifest from r.source. It is the one place where look-ups get their values.
func (p *pod) resolve(r *release) error {
	resolved, err := r.source.Resolve(p.scope(r))
	if err == nil {
		r.Manifest = storedManifest{resolved}
	}
	return err
}

// resolveStored resolves a release that was read from disk. If that fails, its
// processes are adopted, but none is started until it has been prepared again.
func (p *pod) resolveStored(r *release) {
	if r != nil {
		r.unresolved = errors.Join(p.resolve(r), p.checkArtifacts(r))
	}
}

// noteSource completes a release that was read from disk.
func (r *release) noteSource() {
	if r == nil {
		return
	}
	if r.Node == nil {
		r.Manifest = storedManifest{r.Manifest.Literal()}
	}
	r.source = r.Manifest.Manifest
}
