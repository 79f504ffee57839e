// Package dev runs a whole small fleet on one machine, to try dsfarm on.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consulproc"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/web"
)

// Config describes a demo.
type Config struct {
	// ConsulBinary is looked for on PATH if empty.
	ConsulBinary string
	ConsulPort   int
	Listen       string
	Version      string
	// Out gets the instructions.
	Out io.Writer
	Log logrus.FieldLogger
}

// Run runs the demo until ctx ends, and leaves nothing behind.
func Run(ctx context.Context, cfg Config) error {
	err := run(ctx, cfg)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is how the demo ends, at whatever stage
	}
	return err
}

func run(ctx context.Context, cfg Config) error {
	binary, err := findConsul(cfg.ConsulBinary)
	if err != nil {
		return err
	}
	if err := forgetRealCluster(); err != nil {
		return err
	}
	listener, err := web.Listen(ctx, cfg.Listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	dir, err := os.MkdirTemp("", "dsfarm-dev-")
	if err != nil {
		return fmt.Errorf("make a folder for the demo: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	server, err := consulproc.Start(ctx, consulproc.Config{Binary: binary, Dir: filepath.Join(dir, "consul"), HTTPPort: cfg.ConsulPort})
	if errors.Is(err, consulproc.ErrPortTaken) {
		return fmt.Errorf("%w; to use another, pass --consul-port", err)
	} else if err != nil {
		return err
	}
	defer server.Stop()
	settings := consul.Config{Address: server.Addr()}
	if err := seed(ctx, settings); err != nil {
		return err
	}
	pages := "http://" + listener.Addr().String()
	if err := printGuide(cfg.Out, guide{Consul: server.Addr(), ConsulBinary: binary, Pages: pages}); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return web.ServeFarm(ctx, listener, farm.Config{Name: "dev", Version: cfg.Version, Consul: settings, ExternalURL: pages, Log: cfg.Log})
	})
	group.Go(func() error {
		select {
		case <-server.Done():
			return fmt.Errorf("the demo's Consul has stopped:\n%s", server.LogTail())
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}

func findConsul(binary string) (string, error) {
	if binary == "" {
		binary = "consul"
	}
	path, err := exec.LookPath(binary)
	if err != nil {
		return "", fmt.Errorf("cannot find %s; put consul on PATH, pass --consul-binary, or run `make demo` in a checkout, which fetches it", binary)
	}
	return filepath.Abs(path)
}
