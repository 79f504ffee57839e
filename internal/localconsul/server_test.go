package localconsul_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func config(t *testing.T) localconsul.Config {
	return localconsul.Config{Binary: testrig.ConsulBinary(t), Dir: t.TempDir()}
}

func TestServersStartedAtOnceAreSeparateAndReady(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup
	for range 6 {
		cfg := config(t)
		wg.Go(func() {
			if err := startAndLock(t, cfg); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func startAndLock(t *testing.T, cfg localconsul.Config) error {
	server, err := localconsul.Start(t.Context(), cfg)
	if err != nil {
		return err
	}
	t.Cleanup(server.Stop)
	client, err := api.NewClient(&api.Config{Address: server.Addr(), Scheme: "http"})
	if err != nil {
		return err
	}
	session, _, err := client.Session().Create(nil, nil)
	if err != nil {
		return err
	}
	if ok, _, err := client.KV().Acquire(&api.KVPair{Key: "lock", Session: session}, nil); !ok {
		return errors.Join(errors.New("could not take a lock on a new server"), err)
	}
	return nil
}

func TestDataOnDiskSurvivesACrash(t *testing.T) {
	t.Parallel()
	c := testrig.StartConsul(t, testrig.OnDisk())
	c.Put("a", "kept")
	c.Kill()
	if _, _, err := c.Client.KV().Get("a", nil); err == nil {
		t.Error("a killed server answered")
	}
	c.Restart()
	if got, _ := c.Get("a"); got != "kept" {
		t.Errorf("a = %q", got)
	}
}

func TestAServerRunsFromStartToStop(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	server, err := localconsul.Start(ctx, config(t))
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	for range 2 {
		conn, err := net.Dial("tcp", server.Addr())
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.Close()
		done := server.Done()
		server.Stop()
		select {
		case <-done:
		default:
			t.Fatal("Stop returned before the server ended")
		}
		if err := server.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestATakenPortIsNamed(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	cfg := config(t)
	cfg.HTTPPort = listener.Addr().(*net.TCPAddr).Port
	_, err = localconsul.Start(t.Context(), cfg)
	if !errors.Is(err, localconsul.ErrPortTaken) || !strings.Contains(err.Error(), fmt.Sprint("port ", cfg.HTTPPort)) {
		t.Errorf("got %v", err)
	}
}

func TestABadConfigIsExplained(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(*localconsul.Config){
		"no_such_setting":           func(c *localconsul.Config) { c.Extra = `{"no_such_setting": 1}` },
		"not valid JSON":            func(c *localconsul.Config) { c.Extra = `{` },
		"out of range":              func(c *localconsul.Config) { c.HTTPPort = 70000 },
		"no such file":              func(c *localconsul.Config) { c.Binary = c.Dir + "/absent" },
		"does not look like Consul": func(c *localconsul.Config) { c.Binary = "echo" },
	} {
		cfg := config(t)
		edit(&cfg)
		if _, err := localconsul.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
