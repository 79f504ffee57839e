// Package web is a farm's HTTP side.
package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/metrics"
)

// Listen opens the address that --listen names.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use; stop what listens there, or pass another address to --listen", address)
	case err != nil:
		return nil, fmt.Errorf("--listen %s: %w", address, err)
	}
	return listener, nil
}

// ServeFarm runs a farm, and serves its routes on listener, until ctx ends.
func ServeFarm(ctx context.Context, listener net.Listener, cfg farm.Config) error {
	defer func() { _ = listener.Close() }()
	cfg.Metrics = metrics.New()
	f, err := farm.New(cfg)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: routes(f, cfg.Metrics), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	cfg.Log.WithField("address", listener.Addr().String()).WithField("version", cfg.Version).Info("listening")

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve HTTP: %w", err)
		}
		return nil
	})
	group.Go(func() error { return errors.Join(f.Run(ctx), server.Close()) })
	return group.Wait()
}

func routes(f *farm.Farm, registry *metrics.Registry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", registry.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := f.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
