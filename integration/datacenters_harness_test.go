package integration

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// federation is the datacenters east, south and west, each with a farm and one node. Its
// own fleet is the operator's: a client agent of east, behind a proxy.
type federation struct {
	*fleet
	in    map[string]*fleet
	nodes map[string]*node
}

var datacenterNames = []string{"east", "south", "west"}

func newFederation(t *testing.T) *federation {
	t.Helper()
	rig := testrig.StartFederation(t, datacenterNames...)
	f := &federation{fleet: (&fleet{Consul: rig.Client.Consul, t: t}).withProxy(), in: map[string]*fleet{}, nodes: map[string]*node{}}
	for _, name := range datacenterNames {
		f.in[name] = &fleet{Consul: rig.Servers[name], t: t}
		f.in[name].launchFarm()
		f.nodes[name] = f.in[name].startNode(name+"1", "--label", "role=web")
	}
	return f
}

// want runs dsfarm, and fails unless it exits with a code and prints some texts.
func (f *federation) want(code int, args []string, texts ...string) string {
	f.t.Helper()
	return f.wantEnd(f.start(args...), code, texts...)
}

func (f *federation) wantEnd(p *testrig.Process, code int, texts ...string) string {
	f.t.Helper()
	if got := p.Wait(); got != code {
		f.t.Fatalf("the command exited with %d, not %d", got, code)
	}
	wantText(f.t, p.Output(), texts...)
	return p.Output()
}

// paste gives a shell the line that follows a heading in some output.
func (f *federation) paste(output, heading string) *testrig.Process {
	f.t.Helper()
	_, rest, found := strings.Cut(output, "\n"+heading)
	if !found {
		f.t.Fatalf("%q is missing from: %s", heading, output)
	}
	line := strings.Split(rest, "\n")[1]
	cmd := exec.Command("sh", "-c", `dsfarm() { exec "$0" "$@"; }; `+line, testrig.Binary(f.t))
	cmd.Env = append(f.proxy.Env(), "DSFARM_PREFIX=")
	return testrig.StartProcess(f.t, cmd)
}

type datacenterAnswer struct {
	Datacenter string
	ExitCode   int `json:"exit_code"`
	Error      string
	Result     json.RawMessage
}

// answers runs dsfarm with -o json, and returns each datacenter's part and the exit code.
func (f *federation) answers(stdin string, args ...string) (answers []datacenterAnswer, code int) {
	f.t.Helper()
	var stdout bytes.Buffer
	cmd := exec.Command(testrig.Binary(f.t), append(args, "-o", "json")...)
	cmd.Env, cmd.Stdin, cmd.Stdout = append(f.Env(), "DSFARM_PREFIX="), strings.NewReader(stdin), &stdout
	code = testrig.StartProcess(f.t, cmd).Wait()
	if err := json.Unmarshal(stdout.Bytes(), &answers); err != nil || len(answers) != len(datacenterNames) {
		f.t.Fatalf("dsfarm %v printed (%v): %s", args, err, &stdout)
	}
	return answers, code
}

// wantVersions fails unless the spec of ds/app has these values of v, from east to west.
// An empty one is no spec.
func (f *federation) wantVersions(versions ...string) {
	f.t.Helper()
	for i, name := range datacenterNames {
		text, _ := f.in[name].Get("daemon_sets/app")
		if got := strings.Join(captures(`\bv: (\w+)`, text), ""); got != versions[i] {
			f.t.Fatalf("%s has version %q, not %q: %s", name, got, versions[i], text)
		}
	}
}

// releasing returns the arguments that apply a spec to ds/app everywhere.
func (f *federation) releasing(spec string, more ...string) []string {
	return append([]string{"apply", "-f", f.file(spec), "--id", "app", "--datacenters", "east,south,west"}, more...)
}
