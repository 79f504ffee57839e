//go:build chaos

package chaos

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/localconsul/child"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// member is a farm or an agent, through all its restarts.
type member struct {
	t                 *testing.T
	name, binary, log string
	args, env         []string
	way
	proc atomic.Pointer[child.Process]
	// A fault holds one of these while it has the process, or the proxy.
	procBusy, proxyBusy sync.Mutex
}

// logDir makes a folder under build/ that is kept only if the test fails.
func logDir(t *testing.T) string {
	parent := filepath.Join(testrig.Root(t), "build", "chaos")
	must(t, os.MkdirAll(parent, 0o750))
	dir, err := os.MkdirTemp(parent, "run")
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the logs are in %s", dir)
			return
		}
		must(t, os.RemoveAll(dir))
	})
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startMember(t *testing.T, binary, dir, name string, env []string, args ...string) *member {
	m := &member{t: t, name: name, binary: binary, log: filepath.Join(dir, name+".log"), args: args, env: append(env, "DSFARM_PREFIX=")}
	m.start()
	if t.Failed() {
		t.FailNow()
	}
	t.Cleanup(m.kill)
	return m
}

func startFarm(t *testing.T, binary, dir, name string, env []string, more ...string) *member {
	return startMember(t, binary, dir, name, env, append([]string{"farm", "--name", name, "--listen", "127.0.0.1:0"}, more...)...)
}

func startAgent(t *testing.T, binary, dir, node string, env []string, more ...string) *member {
	root := filepath.Join(dir, node)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), testrig.Deadline)
		defer cancel()
		must(t, pods.StopAll(ctx, root))
	})
	return startMember(t, binary, dir, node, env, append([]string{"agent", "--node", node, "--root", root, "--min-free-disk", "0", "--min-free-inodes", "0"}, more...)...)
}

func (m *member) start() {
	log, err := os.OpenFile(m.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		m.t.Error(err)
		return
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(m.binary, m.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = m.env, log, log
	proc, err := child.Start(cmd)
	if err != nil {
		m.t.Error(err)
		return
	}
	m.proc.Store(proc)
}

func (m *member) kill() { m.proc.Load().Kill() }

// signal fails the test if the process has ended by itself.
func (m *member) signal(signal syscall.Signal) {
	if proc := m.proc.Load(); proc.Signal(signal) != nil {
		m.t.Errorf("%s ended by itself: %s", m.name, proc.State())
	}
}
