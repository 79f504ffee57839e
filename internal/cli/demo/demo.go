// Package demo runs a whole small fleet on one machine, to try dsfarm on.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/farm/web"
	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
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
	// Pods outlive a process that just dies, as it would when its terminal or its pipe closes.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	dir, err := os.MkdirTemp("", "dsfarm-dev-")
	if err != nil {
		return fmt.Errorf("make a folder for the demo: %w", err)
	}
	err = run(ctx, cfg, dir)
	if ctx.Err() != nil {
		err = nil // Ctrl-C is how the demo ends, at whatever stage
	}
	return errors.Join(err, stopPods(ctx, dir), os.RemoveAll(dir))
}

func run(ctx context.Context, cfg Config, dir string) error {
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

	server, err := localconsul.Start(ctx, localconsul.Config{Binary: binary, Dir: filepath.Join(dir, "consul"), HTTPPort: cfg.ConsulPort})
	if errors.Is(err, localconsul.ErrPortTaken) {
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
	if err := printGuide(cfg.Out, guide{Consul: server.Addr(), ConsulBinary: binary, Pages: pages, Dir: dir}); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return web.ServeFarm(ctx, listener, farm.Config{Name: "dev", Version: cfg.Version, Consul: settings, File: farmconfig.Config{ExternalURL: pages}, Log: cfg.Log})
	})
	for _, n := range nodes {
		group.Go(func() error { return n.run(ctx, cfg, dir, settings) })
	}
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
