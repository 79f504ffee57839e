package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// TestScripts runs testdata/script/*.txtar. Each script has a Consul of its own,
// dsfarm and consul on PATH, and these commands beside testscript's:
//
//	farm [FLAG...]              start a farm, and wait until it is ready
//	agent NODE [FLAG...]        start an agent whose root is $ROOT_<NODE>, and wait until it is alive
//	halt farm|NODE              stop all farms, or one agent, with SIGTERM
//	pager                       start a pager for later farms; $FARM_CONFIG is their farm.yaml
//	pager fail|recover          make it answer 400, or accept events again
//	incidents                   print the pager's incidents: open|resolved SEVERITY KEY SUMMARY
//	put KEY VALUE...|@FILE      write a key, faster than consul kv put
//	nodes STEM COUNT LABELS     label STEM01, STEM02 and so on
//	exits CODE PROGRAM ARG...   like exec, for one exact exit code
//	[!] until REGEXP PROGRAM ARG...   run it until its output matches; with !, until it does not
func TestScripts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/script/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	bin := t.TempDir()
	for name, path := range map[string]string{"dsfarm": testrig.Binary(t), "consul": testrig.ConsulBinary(t)} {
		if err := os.Symlink(path, filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			s := &script{fleet: newFleet(t), bin: bin, agents: map[string]*node{}}
			testscript.RunT(inline{t}, testscript.Params{
				Files: []string{file}, Setup: s.setup, RequireUniqueNames: true,
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"farm": s.farm, "agent": s.agent, "halt": s.halt, "pager": s.setPager, "incidents": s.printIncidents,
					"put": s.put, "nodes": s.nodes, "exits": s.exits, "until": s.until,
				},
			})
		})
	}
}

// inline runs a script on its test's own goroutine, as testrig needs.
type inline struct{ *testing.T }

func (i inline) Run(_ string, run func(testscript.T)) { run(i) }
func (inline) Parallel()                              {}
func (inline) Verbose() bool                          { return testing.Verbose() }

type script struct {
	*fleet
	bin    string
	farms  []*farm
	agents map[string]*node
}

func (s *script) setup(env *testscript.Env) error {
	env.Setenv("PATH", s.bin+string(os.PathListSeparator)+env.Getenv("PATH"))
	env.Setenv("CONSUL_HTTP_ADDR", s.Addr)
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return nil
}

func wantScriptArgs(ts *testscript.TestScript, args []string, least int) {
	if len(args) < least {
		ts.Fatalf("this command needs at least %d arguments", least)
	}
}

func (s *script) farm(_ *testscript.TestScript, _ bool, args []string) {
	s.farms = append(s.farms, s.startFarm(args...))
}

func (s *script) agent(ts *testscript.TestScript, _ bool, args []string) {
	wantScriptArgs(ts, args, 1)
	n := s.agents[args[0]]
	if n == nil {
		n = s.newNode(args[0])
		s.agents[n.name] = n
		ts.Setenv("ROOT_"+n.name, n.root)
	}
	n.start(args[1:]...)
	n.waitAlive()
}

func (s *script) halt(ts *testscript.TestScript, _ bool, args []string) {
	wantScriptArgs(ts, args, 1)
	if n, ok := s.agents[args[0]]; ok {
		n.end(syscall.SIGTERM)
		return
	}
	if args[0] != "farm" || len(s.farms) == 0 {
		ts.Fatalf("%s is not running", args[0])
	}
	for _, running := range s.farms {
		running.stop()
	}
	s.farms = nil
}

func (s *script) setPager(ts *testscript.TestScript, _ bool, args []string) {
	switch strings.Join(args, " ") {
	case "":
		ts.Setenv("FARM_CONFIG", s.withPager().config)
	case "fail":
		s.pager.Fail(400)
	case "recover":
		s.pager.Recover()
	default:
		ts.Fatalf("usage: pager [fail|recover]")
	}
}

func (s *script) printIncidents(ts *testscript.TestScript, _ bool, _ []string) {
	out := ts.Stdout()
	for _, incident := range s.pager.Incidents() {
		state := "resolved"
		if incident.Open {
			state = "open"
		}
		fmt.Fprintln(out, state, incident.Severity, incident.Key, incident.Summary)
	}
}

func (s *script) put(ts *testscript.TestScript, _ bool, args []string) {
	wantScriptArgs(ts, args, 2)
	value := strings.Join(args[1:], " ")
	if file, ok := strings.CutPrefix(value, "@"); ok {
		value = ts.ReadFile(file)
	}
	s.Put(args[0], value)
}

func (s *script) nodes(ts *testscript.TestScript, _ bool, args []string) {
	wantScriptArgs(ts, args, 3)
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	s.label(args[2], names(args[0], count)...)
}

func (s *script) exits(ts *testscript.TestScript, _ bool, args []string) {
	wantScriptArgs(ts, args, 2)
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, not %s", code, args[0])
	}
}

func (s *script) until(ts *testscript.TestScript, not bool, args []string) {
	wantScriptArgs(ts, args, 2)
	pattern, err := regexp.Compile("(?m)" + args[0])
	ts.Check(err)
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(testrig.Deadline); ; <-ticker.C {
		cmd := exec.Command(filepath.Join(s.bin, args[1]), args[2:]...)
		if !slices.Contains([]string{"dsfarm", "consul"}, args[1]) {
			cmd = exec.Command(args[1], args[2:]...)
		}
		cmd.Dir = ts.MkAbs(".")
		for _, name := range []string{"PATH", "CONSUL_HTTP_ADDR", "CONSUL_HTTP_TOKEN", "DSFARM_PREFIX", "GORACE"} {
			cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
		}
		var stdout, stderr strings.Builder
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		_ = cmd.Run() // only the output matters
		matched, late := pattern.MatchString(stdout.String()+stderr.String()), time.Now().After(deadline)
		if matched == not && !late {
			continue
		}
		fmt.Fprint(ts.Stdout(), stdout.String())
		fmt.Fprint(ts.Stderr(), stderr.String())
		if matched == not {
			ts.Fatalf("gave up after %v on:\n%s%s", testrig.Deadline, stdout.String(), stderr.String())
		}
		return
	}
}

func TestSmallQuestionsListNoPodTree(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", "web1", "web2")
	f.label("role=db", "db1")
	f.Put("daemon_sets/logs", spec("logship", "role=web"))
	f.startFarm()
	f.waitState(ds("logs"), status.Unreported)
	f.withProxy().proxy.Set(testrig.Status(500).When(func(r testrig.Request) bool {
		tree := strings.TrimPrefix(r.Path, "/v1/kv/")
		return r.IsList() && slices.Contains([]string{"intent/", "reality/", "labels/pod/", "health/", "dsfarm/health/"}, tree)
	}))
	for _, line := range []string{
		"get ds", "get nodes", "get nodes web1 -o json", "get pods node/web1", "get pods -l role=web", "get alerts", "get events",
		"describe ds/logs", "describe node/web1", "explain ds/logs web1", "explain ds/logs db1", "rollout history ds/logs", "doctor",
	} {
		if output, code := f.run(strings.Fields(line)...); code != 0 {
			t.Errorf("%s exited with %d: %s", line, code, output)
		}
	}
	if _, code := f.run("get", "pods"); code != 1 {
		t.Errorf("get pods needs those trees, yet exited with %d", code)
	}
}
