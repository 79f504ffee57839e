package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/agent"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/farm/web"
	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/client"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// TestMain gives the example a fleet, since an example cannot start one through testrig.
func TestMain(m *testing.M) {
	if err := withFleet(func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withFleet(run func()) (err error) {
	dir, err := os.MkdirTemp("", "dsfarm-client-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary, err := testrig.FindConsul()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	server, err := localconsul.Start(ctx, localconsul.Config{Binary: binary, Dir: filepath.Join(dir, "consul")})
	if err != nil {
		return err
	}
	defer server.Stop()
	env := append(localconsul.CleanEnv(), "CONSUL_HTTP_ADDR="+server.Addr())
	os.Clearenv()
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	listener, err := web.Listen(ctx, "127.0.0.1:0")
	if err != nil {
		return err
	}
	log, settings, root := logrus.New(), consul.Config{Address: server.Addr()}, filepath.Join(dir, "spare1")
	log.SetOutput(io.Discard)
	var fleet errgroup.Group
	fleet.Go(func() error {
		return web.ServeFarm(ctx, listener, farm.Config{Name: "test", Consul: settings, Log: log})
	})
	fleet.Go(func() error {
		return agent.Run(ctx, agent.Config{Node: "spare1", Root: root, Consul: settings, Log: log})
	})
	run()
	cancel()
	return errors.Join(fleet.Wait(), pods.StopAll(context.Background(), root))
}

func TestErrorsSayWhatKindTheyAre(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	fleet, err := client.New(client.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer fleet.Close()
	off := map[types.SetID][]byte{"off": []byte("node_selector: role=none\ndisabled: true\nmanifest: {id: off-pod}\n")}
	want := func(kind error, says string) func(client.Result, error) {
		return func(_ client.Result, err error) {
			t.Helper()
			if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), says) {
				t.Errorf("got %v; want %v with %q", err, kind, says)
			}
		}
	}
	if _, err := fleet.Apply(ctx, off, client.ApplyOptions{Source: "mine"}); err != nil {
		t.Fatal(err)
	}
	want(client.ErrRefused, "belongs to the source mine")(fleet.Apply(ctx, off, client.ApplyOptions{Source: "yours"}))
	want(client.ErrRefused, "there is no spec")(fleet.Apply(ctx, nil, client.ApplyOptions{Source: "mine", Prune: true}))
	want(nil, "needs the name of a source")(fleet.Apply(ctx, off, client.ApplyOptions{Prune: true}))
	want(nil, "the limit is 200")(fleet.Apply(ctx, off, client.ApplyOptions{Cause: strings.Repeat("x", 201)}))
	want(client.ErrNotFound, "node/nowhere")(fleet.Label(ctx, "nowhere", labels.Set{"a": "b"}, client.LabelOptions{}))
	want(nil, "the node")(fleet.Label(ctx, "../x", nil, client.LabelOptions{Create: true}))
	want(nil, "the kind")(fleet.Delete(ctx, types.SetRef{ID: "off"}, client.DeleteOptions{}))
	if status, err := fleet.Wait(ctx, types.SetRef{Kind: types.DaemonSet, ID: "off"}); !errors.Is(err, client.ErrStuck) || status.State != "disabled" {
		t.Errorf("waiting for a disabled set gave %+v and %v", status, err)
	}
}
