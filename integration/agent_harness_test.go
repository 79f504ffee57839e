package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// node is a root, and the `dsfarm agent` that last ran in it.
type node struct {
	*testrig.Process
	f          *fleet
	name, root string
	args       []string
}

// newNode makes a root whose pods end with the test. It starts nothing.
func (f *fleet) newNode(name string, args ...string) *node {
	n := &node{f: f, name: name, root: f.t.TempDir(), args: args}
	f.t.Cleanup(n.stopPods)
	return n
}

// startNode starts an agent, and waits until its node is alive.
func (f *fleet) startNode(name string, args ...string) *node {
	f.t.Helper()
	n := f.newNode(name, args...)
	n.start()
	n.waitAlive()
	return n
}

// start runs the agent, with more flags for this once. How full the disk is
// matters only to a test that says so.
func (n *node) start(more ...string) {
	n.f.t.Helper()
	base := []string{"agent", "--node", n.name, "--root", n.root, "--min-free-disk", "0", "--min-free-inodes", "0"}
	n.Process = n.f.start(slices.Concat(base, n.args, more)...)
}

// end signals the agent, and waits for it to go.
func (n *node) end(signal syscall.Signal) {
	n.f.t.Helper()
	n.Signal(signal)
	if code := n.Wait(); signal == syscall.SIGTERM && code != 0 {
		n.f.t.Fatalf("the agent exited with %d on SIGTERM", code)
	}
}

// stopPods ends the pods of a root that has no agent.
func (n *node) stopPods() {
	ctx, cancel := context.WithTimeout(context.Background(), testrig.Deadline)
	defer cancel()
	if err := pods.StopAll(ctx, n.root); err != nil {
		n.f.t.Errorf("stop the pods of %s: %v", n.name, err)
	}
}

func (n *node) session() string { return n.f.holder("dsfarm/alive/" + n.name) }

func (n *node) waitAlive() {
	n.f.t.Helper()
	testrig.Eventually(n.f.t, n.name+" to be alive", func() bool { return n.session() != "" })
}

func (n *node) record() (record nodeinfo.Node) {
	value, _ := n.f.Get("dsfarm/nodes/" + n.name)
	_ = json.Unmarshal([]byte(value), &record) // no record reads as an empty one
	return record
}

func (n *node) waitWarning(text string) {
	n.f.t.Helper()
	n.f.waitValue("dsfarm/nodes/"+n.name, text)
}

// waitEvents waits until the types of the node's events are exactly these.
func (n *node) waitEvents(want ...string) {
	n.f.t.Helper()
	testrig.EventuallyNil(n.f.t, fmt.Sprintf("the events of %s to be %v", n.name, want), func() error {
		value, _ := n.f.Get("dsfarm/events/node/" + n.name + "/recent")
		if !slices.EqualFunc(events.Parse([]byte(value)), want, func(e events.Event, kind string) bool { return e.Type == kind }) {
			return fmt.Errorf("they are:\n%s", value)
		}
		return nil
	})
}

func (n *node) waitPassing(pod string) {
	n.f.t.Helper()
	n.f.waitValue("dsfarm/health/"+n.name+"/"+pod, `"Status":"passing"`)
}

// catchUp returns once the agent has acted on all that Consul held at the call.
// It takes two rounds: the first may have read some keys before the call.
func (n *node) catchUp() {
	n.f.t.Helper()
	for range 2 {
		key := fmt.Sprintf("intent/%s/probe%d", n.name, time.Now().UnixNano())
		n.f.Put(key, "[")
		n.WaitForOutput(key)
		n.f.Delete(key)
	}
}

// waitValue waits until a key's value holds some text.
func (f *fleet) waitValue(key, text string) {
	f.t.Helper()
	testrig.EventuallyNil(f.t, fmt.Sprintf("%s to hold %q", key, text), func() error {
		if value, _ := f.Get(key); !strings.Contains(value, text) {
			return fmt.Errorf("it is %q", value)
		}
		return nil
	})
}

// daemon is a pod whose processes each add a line to a file as they start, so
// that tests count them without asking the agent.
type daemon struct {
	f             *fleet
	pod, startLog string
}

func (f *fleet) newDaemon(pod string) *daemon {
	return &daemon{f: f, pod: pod, startLog: filepath.Join(f.t.TempDir(), "startLog")}
}

func (d *daemon) script() string {
	return fmt.Sprintf(`echo $$ "$POD_HOME" >> '%s'; exec sleep 600`, d.startLog)
}

// manifest returns one line of YAML. Each of more is a further field.
func (d *daemon) manifest(more ...string) string { return d.limited("{}", more...) }

func (d *daemon) limited(cgroup string, more ...string) string {
	launchables := fmt.Sprintf("launchables: {main: {launchable_type: exec, cgroup: %s, command: [sh, -c, %q]}}", cgroup, d.script())
	return "{" + strings.Join(append([]string{"id: " + d.pod, launchables}, more...), ", ") + "}"
}

// quickSpec returns a spec whose pods count as available almost at once.
func quickSpec(selector, manifest string, more ...string) string {
	return fmt.Sprintf("node_selector: %q\nrollout: {min_ready: 100ms}\nmanifest: %s\n%s\n", selector, manifest, strings.Join(more, "\n"))
}

// started returns every process that has ever started on a node, oldest first.
func (d *daemon) started(n *node) (pids []int) {
	text, _ := os.ReadFile(d.startLog) // there is none before the first start
	for line := range strings.Lines(string(text)) {
		number, home, _ := strings.Cut(line, " ")
		if pid, err := strconv.Atoi(number); err == nil && strings.Contains(home, n.root+"/") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func processRuns(pid int) bool {
	states, err := (&process.Process{Pid: int32(pid)}).Status()
	return err == nil && !slices.Contains(states, process.Zombie)
}

// waitOne waits until a node has started the daemon this many times and the
// last alone still runs, and returns its pid.
func (d *daemon) waitOne(n *node, starts int) (pid int) {
	d.f.t.Helper()
	testrig.EventuallyNil(d.f.t, fmt.Sprintf("start %d of %s to run alone on %s", starts, d.pod, n.name), func() error {
		started := d.started(n)
		live := slices.DeleteFunc(slices.Clone(started), func(pid int) bool { return !processRuns(pid) })
		if len(started) != starts || !slices.Equal(live, started[starts-1:]) {
			return fmt.Errorf("%v have started and %v run", started, live)
		}
		pid = live[0]
		return nil
	})
	return pid
}

// waitNone waits until neither a process nor a report is left on a node.
func (d *daemon) waitNone(n *node) {
	d.f.t.Helper()
	d.f.waitGone("reality/"+n.name+"/"+d.pod, "dsfarm/health/"+n.name+"/"+d.pod)
	if started := d.started(n); slices.ContainsFunc(started, processRuns) {
		d.f.t.Fatalf("%s is reported gone from %s, but one of %v runs", d.pod, n.name, started)
	}
}

// wantUndisturbed fails unless the daemon's first process on a node is its only
// one and, with the agent up to date, runs on.
func (d *daemon) wantUndisturbed(n *node) {
	d.f.t.Helper()
	n.catchUp()
	n.waitPassing(d.pod)
	if started := d.started(n); len(started) != 1 || !processRuns(started[0]) || strings.Contains(n.Output(), "stopping it") {
		d.f.t.Fatalf("%s on %s was disturbed: %v have started", d.pod, n.name, started)
	}
}
