//go:build recipes

package integration

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

func succeed[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// recipe is one file of examples/, and a fleet to run it on.
type recipe struct {
	*fleet
	name, text string
	nodes      []*node
	// port stands for the example's own, which something on this machine may hold.
	port string
	// user runs the pods, and is never root.
	user *user.User
}

// startRecipe starts a farm, and an agent and a Consul client for each set of labels. The
// example's port and user are replaced by ones that this machine has.
func startRecipe(t *testing.T, name, port, runAs string, labels ...string) *recipe {
	t.Helper()
	r := &recipe{fleet: newFleet(t).withPager(), name: name, text: readShipped(t, "../examples/"+name+".yaml"), user: succeed(user.Current())(t)}
	if r.user.Uid == "0" {
		r.user = succeed(user.Lookup("nobody"))(t)
	}
	// While 127.0.0.1 holds the port, the kernel gives it to no other test.
	reserved := succeed(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = reserved.Close() })
	r.port = fmt.Sprint(reserved.Addr().(*net.TCPAddr).Port)
	r.edit(port, r.port)
	r.edit("run_as: "+runAs, "run_as: "+r.user.Username)

	r.startFarm()
	for i, name := range names("web", len(labels)) {
		host, _ := r.onClient()
		r.nodes = append(r.nodes, host.startNode(name, "--address", nodeAddress(i), "--label", labels[i], "--memory", "16G"))
	}
	// The pods' user must be able to reach the roots.
	if err := os.Chmod(filepath.Dir(t.TempDir()), 0o755); err != nil {
		t.Fatal(err)
	}
	return r
}

func nodeAddress(i int) string { return fmt.Sprint("127.0.0.", i+2) }

func (r *recipe) endpoint(i int) string { return net.JoinHostPort(nodeAddress(i), r.port) }

// edit changes a text that the example must hold.
func (r *recipe) edit(old, replacement string) {
	r.t.Helper()
	if !strings.Contains(r.text, old) {
		r.t.Fatalf("%s.yaml lacks %q", r.name, old)
	}
	r.text = strings.ReplaceAll(r.text, old, replacement)
}

// readProgram returns the content of a program on PATH.
func readProgram(t *testing.T, name string) []byte {
	t.Helper()
	return succeed(os.ReadFile(succeed(exec.LookPath(name))(t)))(t)
}

// installProgram stands in for the package that puts a program at a path, and returns where it is.
func (r *recipe) installProgram(path string) string {
	r.t.Helper()
	installed := filepath.Join(r.t.TempDir(), filepath.Base(path))
	if err := os.WriteFile(installed, readProgram(r.t, filepath.Base(path)), 0o755); err != nil {
		r.t.Fatal(err)
	}
	r.edit(path, installed)
	return installed
}

// submit applies the example as it now stands.
func (r *recipe) submit() {
	r.t.Helper()
	if output, code := r.run("apply", "--id", r.name, "-f", r.file(r.text)); code != 0 || strings.Contains(strings.ToLower(output), "warning") {
		r.t.Fatalf("apply gives %d: %s", code, output)
	}
}

// rollOut applies the example, and waits until every node has it and is available.
func (r *recipe) rollOut() {
	r.t.Helper()
	r.submit()
	r.waitStatus(ds(r.name), "every pod to be updated and available", func(st status.Status) bool {
		return st.Updated == len(r.nodes) && st.Available == len(r.nodes) && st.State == status.Converged
	})
}

// mainPIDs returns the pid of each node's pod. It must be the program itself, started by
// the agent as the pods' user, and the agent must have started no shell beside it.
func (r *recipe) mainPIDs(program string) (pids []int32) {
	r.t.Helper()
	all := succeed(process.Processes())(r.t)
	for _, n := range r.nodes {
		var found []int32
		for _, p := range all {
			if parent, err := p.Ppid(); err != nil || int(parent) != n.Pid() {
				continue
			}
			switch name, _ := p.Name(); name { // One that has just ended has no name.
			case program:
				found = append(found, p.Pid)
				if uids := succeed(p.Uids())(r.t); slices.ContainsFunc(uids, func(uid uint32) bool { return fmt.Sprint(uid) != r.user.Uid }) {
					r.t.Errorf("%s on %s runs as %v", program, n.name, uids)
				}
			case "sh", "dash", "bash":
				r.t.Errorf("the agent of %s runs a shell", n.name)
			}
		}
		if len(found) != 1 {
			r.t.Fatalf("the agent of %s runs %s as %v", n.name, program, found)
		}
		pids = append(pids, found[0])
	}
	return pids
}
