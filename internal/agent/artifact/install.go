// Package artifact downloads, verifies and unpacks archives and bare programs. No
// error holds a URL's credentials or query.
package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/cause"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Source is an artifact, what to make of it, and the bounds on getting it.
type Source struct {
	// Location is an http, https or file URL.
	Location string
	// SHA256 is in lower-case hex. If empty, nothing is verified.
	SHA256 string
	// Program, unless empty, says that the download is no archive, and names the
	// executable file that it becomes.
	Program string
	// Strip is how many names to take from the front of each path in an archive.
	Strip int
	// Owner gets the files. It is nil for the caller's own user.
	Owner *syscall.Credential
	// MaxBytes limits both the download and what it unpacks to.
	MaxBytes int64
	// Stall is how long the server may send nothing. The default is a minute.
	Stall time.Duration
}

// Build tells apart what one URL serves at different times. With no checksum, that
// may be something else for each revision that a user writes.
func Build(checksum string, base types.Revision) string { return cmp.Or(checksum, string(base)) }

// stagingName is the folder beside an install in which it is made, and deleted.
const stagingName = "+staging"

// Install makes the folder dir hold the artifact, unless dir is there already. It
// appears whole or not at all. Only one call at a time may use dir's parent.
func Install(ctx context.Context, src Source, dir string) error {
	if _, err := os.Lstat(dir); err == nil {
		return nil
	}
	u, err := url.Parse(src.Location)
	if err != nil {
		return errors.New("its address is not a URL; write one such as https://artifacts.example/app.tar.gz")
	}
	// The outer folder keeps the owner out until the agent has finished.
	staging := filepath.Join(filepath.Dir(dir), stagingName)
	files := filepath.Join(staging, "files")
	defer func() { _ = folder.Remove(staging) }() // The next install tries again.
	if err := errors.Join(folder.Remove(staging), folder.MakeOwn(staging, 0o700), folder.MakeOwn(files, folderMode)); err != nil {
		return err
	}
	if err := fill(ctx, src, u, filepath.Join(staging, "download"), files); err != nil {
		shown := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
		return fmt.Errorf("%s: %w", &shown, err)
	}
	if err := os.Rename(files, dir); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// Prune deletes the installs in a folder, which may be absent, but for those that are
// named. Each is first moved aside, so that Install never finds half of one.
func Prune(parent string, kept ...string) error {
	staging := filepath.Join(parent, stagingName)
	if err := folder.Remove(staging); err != nil {
		return err
	}
	entries, err := os.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !slices.Contains(kept, entry.Name()) {
			err = errors.Join(err, os.Rename(filepath.Join(parent, entry.Name()), staging), folder.Remove(staging))
		}
	}
	return err
}

// fill unpacks nothing until all of the artifact has arrived and been verified.
func fill(ctx context.Context, src Source, u *url.URL, scratch, dir string) error {
	f, err := os.Create(scratch)
	if err != nil {
		return cause.Of(err)
	}
	defer func() { _ = f.Close() }()
	// With no name, it takes no space once the agent has been killed.
	if err := os.Remove(scratch); err != nil {
		return cause.Of(err)
	}
	if err := download(ctx, src, u, f); err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return cause.Of(err)
	}
	return unpack(ctx, src, io.NewSectionReader(f, 0, info.Size()), dir)
}
