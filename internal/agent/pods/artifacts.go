package pods

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/artifact"
	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// artifacts is the folder for a pod's artifacts. It is outside the home, where the
// pod's user could put something in its way.
func (root rootDir) artifacts(id types.PodID) string { return root.path("artifacts", string(id)) }

func (root rootDir) deleteArtifacts(id types.PodID) error {
	return errors.Join(artifact.Prune(root.artifacts(id)), folder.IgnoreAbsent(os.Remove(root.artifacts(id))))
}

// planArtifact says what to fetch for one of r's artifacts, and names the folder for
// it. Releases that would get the same files get the same name.
func planArtifact(r *release, a manifest.Artifact) (source artifact.Source, install string, err error) {
	checksum, found := a.Checksum(Arch)
	if !found {
		return source, "", fmt.Errorf("sha256 has no checksum for this node's architecture, %s; add one, or keep the pod off this node", Arch)
	}
	source = artifact.Source{Location: a.URL, SHA256: checksum, Strip: a.StripComponents, Owner: r.owner().Credential()}
	if a.Bare {
		source.Program = a.Name
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %t %d", a.URL, artifact.Build(checksum, r.Manifest.Base), a.StripComponents, a.Bare, r.owner().UID))
	return source, filename.Fit(a.Name, fmt.Sprintf("_%x", sum[:8])), nil
}

// fetchArtifacts installs the artifacts of a resolved release, and resolves it again,
// since their paths depend on their URLs.
func (p *pod) fetchArtifacts(ctx context.Context, r *release) error {
	if len(r.Manifest.Artifacts) == 0 {
		return nil
	}
	r.Artifacts = map[string]string{}
	sources := map[string]artifact.Source{}
	for _, a := range r.Manifest.Artifacts {
		source, install, err := planArtifact(r, a)
		if err != nil {
			return fmt.Errorf("artifact %s: %w", a.Name, err)
		}
		source.MaxBytes = p.runner.cfg.ArtifactBytes
		sources[a.Name], r.Artifacts[a.Name] = source, install
	}
	dir := p.runner.root.artifacts(p.id)
	if err := folder.MakeOwn(dir, 0o755); err != nil {
		return err
	}
	// Revisions that never ran must not pile up.
	if err := p.pruneArtifacts(r, p.state.Current); err != nil {
		return err
	}
	for _, a := range r.Manifest.Artifacts {
		if err := artifact.Install(ctx, sources[a.Name], filepath.Join(dir, r.Artifacts[a.Name])); err != nil {
			return fmt.Errorf("artifact %s: %w", a.Name, err)
		}
	}
	return p.resolve(r)
}

// artifactPath is what artifacts.NAME stands for: a folder, or a bare program's file.
func (p *pod) artifactPath(r *release, name string) string {
	dir := filepath.Join(p.runner.root.artifacts(p.id), r.Artifacts[name])
	if slices.ContainsFunc(r.source.Artifacts, func(a manifest.Artifact) bool { return a.Name == name && a.Bare }) {
		return filepath.Join(dir, name)
	}
	return dir
}

// checkArtifacts fails if one that r fetched has been deleted since.
func (p *pod) checkArtifacts(r *release) error {
	for _, name := range slices.Sorted(maps.Keys(r.Artifacts)) {
		if _, err := os.Lstat(p.artifactPath(r, name)); err != nil {
			return fmt.Errorf("artifact %s must be fetched again: %w", name, err)
		}
	}
	return nil
}

// pruneArtifacts deletes all but those of these releases, which may be nil.
func (p *pod) pruneArtifacts(inUse ...*release) error {
	var kept []string
	for _, r := range inUse {
		if r != nil {
			kept = slices.AppendSeq(kept, maps.Values(r.Artifacts))
		}
	}
	return artifact.Prune(p.runner.root.artifacts(p.id), kept...)
}
