package hoistdriver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/artifact"
	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
)

const downloadStall = time.Minute

// installName includes the user, since the files are that user's.
func installName(l driver.Launchable) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", l.Location, l.SHA256, l.User.UID))
	return filename.Fit(l.ID, fmt.Sprintf("_%x", sum[:8]))
}

// install fetches an artifact, unless it is there. An install appears whole or
// not at all.
func (d Driver) install(ctx context.Context, l driver.Launchable) error {
	dir := dirOf(l)
	if err := dir.create(); err != nil {
		return err
	}
	// Revisions that never ran must not pile up.
	if err := dir.pruneInstalls(l.Install); err != nil {
		return err
	}
	if _, err := os.Lstat(installDir(l)); err == nil {
		return nil
	}
	// The outer folder keeps the pod's user out until the agent has finished.
	staging := dir.path(installsName, "+staging")
	files := filepath.Join(staging, "files")
	defer func() { _ = folder.Remove(staging) }() // The next install prunes it.
	if err := errors.Join(folder.MakeOwn(staging, 0o700), folder.MakeOwn(files, 0o755)); err != nil {
		return err
	}
	source := artifact.Source{Location: l.Location, SHA256: l.SHA256, MaxBytes: d.ArtifactBytes, Stall: downloadStall}
	if err := artifact.Install(ctx, source, files); err != nil {
		return err
	}
	if l.User.Credential() != nil {
		err := filepath.WalkDir(files, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, l.User.UID, l.User.GID))
		})
		if err != nil {
			return err
		}
	}
	return os.Rename(files, installDir(l))
}
