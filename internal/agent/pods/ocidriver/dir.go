package ocidriver

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/agent/container"
	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/image"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
)

// podDir is the path of a pod's folder in the driver's. It holds bundles, and claims:
// links whose text is the digest of an image that must be kept.
type podDir string

// The endings of the names in a podDir.
const (
	bundleEnding = "+bundle"
	// currentClaim is of the revision that runs, and nextClaim of the one last prepared.
	currentClaim = "+current"
	nextClaim    = "+next"
)

func (d *Driver) podDir(home string) podDir { return podDir(filepath.Join(d.Dir, filepath.Base(home))) }

func (dir podDir) path(name, ending string) string {
	return filepath.Join(string(dir), filename.Fit(name, ending))
}

func (dir podDir) bundle(name string) container.Bundle {
	return container.Bundle(dir.path(name, bundleEnding))
}

// claim replaces a claim in one step.
func (dir podDir) claim(launchable, kind string, digest image.Digest) error {
	path, temporary := dir.path(launchable, kind), dir.path("", "+new")
	if old, _ := os.Readlink(path); old == string(digest) {
		return nil
	}
	_ = os.Remove(temporary) // Symlink reports one that stays.
	if err := errors.Join(os.MkdirAll(string(dir), 0o700), os.Symlink(string(digest), temporary)); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// pullNext pulls the image of a revision that is being prepared.
func (d *Driver) pullNext(ctx context.Context, l driver.Launchable) (image.Image, error) {
	dir := d.podDir(l.Home)
	// With the folder there, Prune also deletes what a failed pull has left.
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return image.Image{}, err
	}
	img, err := d.Images.Pull(ctx, l.Container.Image.String())
	if err != nil {
		return img, err
	}
	defer img.Release()
	if err := dir.claim(l.ID, nextClaim, img.Digest); err != nil {
		return img, err
	}
	// Revisions that never ran must not pile up.
	return img, d.Images.Prune(d.claimed)
}

func (d *Driver) Activate(l driver.Launchable) error {
	d.activating.Lock()
	defer d.activating.Unlock()
	return d.podDir(l.Home).claim(l.ID, currentClaim, image.Digest(l.Install))
}

// Prune deletes the pod's other containers and claims, and then the images that no pod claims.
func (d *Driver) Prune(ctx context.Context, home string, inUse []driver.Launchable) error {
	dir := d.podDir(home)
	entries, err := os.ReadDir(string(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var kept []string
	for _, l := range inUse {
		// The revision may have yet to be activated.
		if err := d.Activate(l); err != nil {
			return err
		}
		kept = append(kept, dir.path(l.ID, bundleEnding), dir.path(l.ID, currentClaim))
	}
	for _, entry := range entries {
		switch path := filepath.Join(string(dir), entry.Name()); {
		case slices.Contains(kept, path):
		case strings.HasSuffix(path, bundleEnding):
			err = errors.Join(err, container.Bundle(path).Remove(ctx))
		default:
			err = errors.Join(err, folder.IgnoreAbsent(os.Remove(path)))
		}
	}
	if err = errors.Join(err, d.Images.Prune(d.claimed)); err == nil && len(inUse) == 0 {
		return os.Remove(string(dir))
	}
	return err
}

// Forget keeps no image for a pod that may return, since only its home cannot be fetched again.
func (d *Driver) Forget(ctx context.Context, home string) error { return d.Prune(ctx, home, nil) }

// claimed returns the images of every pod.
func (d *Driver) claimed() (digests []image.Digest, err error) {
	d.activating.Lock()
	defer d.activating.Unlock()
	err = filepath.WalkDir(d.Dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return folder.IgnoreAbsent(err)
		case entry.IsDir() && strings.HasSuffix(path, bundleEnding):
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			digest, err := os.Readlink(path)
			if err == nil {
				digests = append(digests, image.Digest(digest))
			}
			return folder.IgnoreAbsent(err)
		}
		return nil
	})
	return digests, err
}
