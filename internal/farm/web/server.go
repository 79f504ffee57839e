// Package web is a farm's HTTP side: probes, metrics, the read-only dashboard
// and its API. docs/dashboard.md lists the routes, which are a promise.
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

	"github.com/dsfarm/dsfarm/internal/base/metrics"
	"github.com/dsfarm/dsfarm/internal/farm"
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
	server := &http.Server{
		Handler:           routes(f, cfg),
		ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
		MaxHeaderBytes: 128 << 10, // room for the longest selector, percent-encoded
	}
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

// contentPolicy allows the farm's own stylesheet, script and icon, and no more.
const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"

func routes(f *farm.Farm, cfg farm.Config) http.Handler {
	mux := http.NewServeMux()
	cfg.Metrics.Route(mux, f.Ready)
	if cfg.Profiling {
		routeProfiles(mux)
	}
	src := &source{farm: f}
	src.routeAPI(mux)
	(&site{source: src, shell: shell{f.Client().Prefix()}, name: cfg.Name, release: cfg.Version, log: cfg.Log}).route(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		mux.ServeHTTP(w, r)
	})
}
