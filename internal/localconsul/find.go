package localconsul

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// FindOptions says where a fetched Consul comes from and goes.
type FindOptions struct {
	// Dir keeps the fetched copy. It is required, and made when needed.
	Dir string
	// ReleasesURL replaces https://releases.hashicorp.com, for a mirror.
	ReleasesURL string
	// Progress, if set, is told of each attempt to fetch.
	Progress io.Writer
}

// source installs a binary somewhere inside an empty folder, and returns its path.
type source struct {
	name    string
	install func(ctx context.Context, dir string) (string, error)
}

// Find returns the absolute path of a Consul binary: the one on PATH, else one
// fetched earlier, else conda-forge's, else HashiCorp's release. Processes that
// call it at once with one Dir share one fetch.
func Find(ctx context.Context, opts FindOptions) (string, error) {
	if path, err := exec.LookPath("consul"); err == nil {
		return filepath.Abs(path)
	}
	if opts.Dir == "" {
		return "", errors.New("consul is not on PATH, and no folder was given to fetch it into")
	}
	// The link appears only once the binary behind it is whole and has run.
	link, err := filepath.Abs(filepath.Join(opts.Dir, "consul"))
	if err != nil {
		return "", err
	}
	if isExecutable(link) {
		return link, nil
	}
	lock, err := lockFile(ctx, link+".lock")
	if err != nil {
		return "", fmt.Errorf("fetch Consul into %s: %w", opts.Dir, err)
	}
	defer lock.Close()
	if isExecutable(link) {
		return link, nil
	}
	if err := fetch(ctx, opts, link); err != nil {
		return "", err
	}
	return link, nil
}

func fetch(ctx context.Context, opts FindOptions, link string) error {
	var failures []error
	for _, src := range append(condaSources(), releaseSource(opts.ReleasesURL)) {
		if opts.Progress != nil {
			fmt.Fprintf(opts.Progress, "Fetching Consul from %s\n", src.name)
		}
		err := installAndLink(ctx, src, link)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("fetch Consul: %w", ctx.Err())
		}
		failures = append(failures, fmt.Errorf("%s: %w", src.name, err))
	}
	return fmt.Errorf("could not fetch Consul; install version 1.7.3 or later and put it on PATH:\n%w", errors.Join(failures...))
}

func installAndLink(ctx context.Context, src source, link string) (err error) {
	dir := link + "-files"
	if err := errors.Join(os.RemoveAll(link), os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	binary, err := src.install(ctx, dir)
	if err != nil {
		return err
	}
	if err := run(ctx, binary, "version"); err != nil {
		return fmt.Errorf("the fetched binary does not run: %w", err)
	}
	target, err := filepath.Rel(filepath.Dir(link), binary)
	if err != nil {
		return err
	}
	return os.Symlink(target, link)
}

// condaSources lists the conda clients on PATH, fastest first.
func condaSources() []source {
	var sources []source
	for _, client := range []string{"micromamba", "mamba", "conda"} {
		path, err := exec.LookPath(client)
		if err != nil {
			continue
		}
		sources = append(sources, source{
			name: "conda-forge with " + client,
			install: func(ctx context.Context, dir string) (string, error) {
				prefix := filepath.Join(dir, "env")
				err := run(ctx, path, "create", "--yes", "--quiet", "--prefix", prefix,
					"--override-channels", "--channel", "conda-forge", "consul")
				return filepath.Join(prefix, "bin", "consul"), err
			},
		})
	}
	return sources
}

func run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}

func isExecutable(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

// lockFile takes a lock that ends when it is closed or the process dies.
func lockFile(ctx context.Context, path string) (io.Closer, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = pace.Sleep(ctx, 50*time.Millisecond)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
		}
	}
}
