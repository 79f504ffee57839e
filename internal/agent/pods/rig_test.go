package pods

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const testPod types.PodID = "test-pod"

// testRuntime is every test's OCIRuntime. It is empty without the build tag containers.
var testRuntime string

// node is a root, and the Runner that has it at the moment.
type node struct {
	*Runner
	t       *testing.T
	cfg     Config
	stop    func()
	changes atomic.Int64

	seenMu sync.Mutex
	seen   []Status
}

// newRoot returns a folder that any user can reach, and whose pods end with the test.
func newRoot(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	must(t, os.Chmod(filepath.Dir(root), 0o755))
	t.Cleanup(func() { must(t, StopAll(context.Background(), root)) })
	return root
}

func startNode(t *testing.T, cfg Config) *node {
	t.Helper()
	if cfg.Root == "" {
		cfg.Root = newRoot(t)
	}
	cfg.Node, cfg.OCIRuntime = "test-node", cmp.Or(cfg.OCIRuntime, testRuntime)
	n := &node{t: t, cfg: cfg}
	n.start()
	return n
}

func (n *node) start() {
	n.t.Helper()
	var r *Runner
	note := func() {
		n.seenMu.Lock()
		defer n.seenMu.Unlock()
		n.seen = append(n.seen, r.Pods()...)
	}
	n.cfg.Changed = func() {
		n.changes.Add(1)
		note()
	}
	r, err := Open(n.cfg)
	must(n.t, err)
	note()
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { r.Run(ctx) })
	n.Runner, n.stop = r, func() { cancel(); done.Wait() }
	n.t.Cleanup(n.stop)
}

// history returns each status published since it was last called.
func (n *node) history() []Status {
	n.seenMu.Lock()
	defer n.seenMu.Unlock()
	seen := n.seen
	n.seen = nil
	return seen
}

func (n *node) ensure(text string) *manifest.Manifest {
	n.t.Helper()
	m := parse(n.t, text)
	n.Ensure(m, "c1")
	return m
}

func (n *node) await(what string, cond func(Status) bool) Status {
	n.t.Helper()
	var found Status
	testrig.EventuallyNil(n.t, what, func() error {
		all := n.Pods()
		i := slices.IndexFunc(all, cond)
		if i < 0 {
			return fmt.Errorf("the pods are %+v", all)
		}
		found = all[i]
		return nil
	})
	return found
}

func (n *node) awaitHealth(m *manifest.Manifest, health nodeinfo.HealthStatus) Status {
	n.t.Helper()
	return n.await(string(health), func(s Status) bool { return s.HealthRevision == m.Revision && s.Health == health })
}

// run ensures a manifest and waits for it to pass.
func (n *node) run(text string) Status {
	n.t.Helper()
	return n.awaitHealth(n.ensure(text), nodeinfo.Passing)
}

// awaitLog returns a pod's one log, which the copier makes in its own time.
func (n *node) awaitLog(id types.PodID) LogFile {
	n.t.Helper()
	var files []LogFile
	testrig.EventuallyNil(n.t, "one log", func() (err error) {
		if files, err = LogFiles(n.cfg.Root, id); err == nil && len(files) != 1 {
			err = fmt.Errorf("the logs are %v", files)
		}
		return err
	})
	return files[0]
}

func (n *node) remove() {
	n.t.Helper()
	n.Remove(testPod)
	testrig.Eventually(n.t, "the pod to go", func() bool { return len(n.Pods()) == 0 })
}

func (n *node) home(names ...string) string {
	return filepath.Join(n.cfg.Root, "pods", string(testPod), filepath.Join(names...))
}

func parse(t *testing.T, text string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse([]byte(text))
	must(t, err)
	return m
}

// shell is a manifest that runs a script, with more top-level lines.
func shell(script string, more ...string) string {
	return fmt.Sprintf("id: %s\nlaunchables:\n  main:\n    launchable_type: exec\n    command: [sh, -c, %q]\n%s\n", testPod, script, strings.Join(more, "\n"))
}

const idle = "exec sleep 600"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func awaitFile(t *testing.T, path, want string) string {
	t.Helper()
	testrig.EventuallyNil(t, path, func() error {
		if got := read(path); !strings.Contains(got, want) {
			return fmt.Errorf("it holds %q, without %q", got, want)
		}
		return nil
	})
	return read(path)
}

func alive(pid int) bool {
	stat := read(fmt.Sprintf("/proc/%d/stat", pid))
	return stat != "" && !strings.Contains(stat, ") Z ")
}

func wantContains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q does not hold %q", got, want)
		}
	}
}

// quick makes a failing check critical at once.
var quick = Config{StartupWindow: time.Nanosecond}

func readPID(t *testing.T, path string) (pid int) {
	t.Helper()
	_, err := fmt.Sscan(awaitFile(t, path, "\n"), &pid)
	must(t, err)
	return pid
}

// readChild returns the host's pid of the process whose own is in a file in the home.
func (n *node) readChild(name string) (pid int) {
	n.t.Helper()
	own := regexp.MustCompile(fmt.Sprintf(`(?m)^NSpid:.*\t%d$`, readPID(n.t, n.home(name))))
	testrig.Eventually(n.t, "the process in "+name, func() bool {
		for _, pid = range processesOf(n) {
			if own.MatchString(read(fmt.Sprintf("/proc/%d/status", pid))) {
				return true
			}
		}
		return false
	})
	return pid
}

// helperPIDs lists the live processes that serve a root and are neither its
// agent nor its pods.
func helperPIDs(root string) []int {
	if l, err := findRoot(root); err == nil {
		if id := l.logs().Copier(); id.Alive() {
			return []int{id.PID}
		}
	}
	return nil
}
