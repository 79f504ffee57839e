package hoistdriver

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/agent/artifact"
	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
)

// installName includes the user, since the files are that user's.
func installName(l driver.Launchable) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", l.Location, artifact.Build(l.SHA256, l.Base), l.User.UID))
	return filename.Fit(l.ID, fmt.Sprintf("_%x", sum[:8]))
}

// install fetches an artifact, unless it is there.
func (d Driver) install(ctx context.Context, l driver.Launchable) error {
	dir := dirOf(l)
	if err := dir.create(); err != nil {
		return err
	}
	// Revisions that never ran must not pile up.
	if err := dir.pruneInstalls(l.Install); err != nil {
		return err
	}
	source := artifact.Source{Location: l.Location, SHA256: l.SHA256, Owner: l.User.Credential(), MaxBytes: d.ArtifactBytes}
	return artifact.Install(ctx, source, installDir(l))
}
