package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// walk takes a page's shell blocks in order, as a reader would, in a folder that
// has examples/. A block that is left over fails the test.
type walk struct {
	f        *fleet
	blocks   []string
	dir, bin string
	// functions holds the definitions that earlier blocks made.
	functions string
}

func (f *fleet) walk(path string) *walk {
	t := f.t
	t.Helper()
	w := &walk{f: f, blocks: readPage(t, path).blocks("sh"), dir: t.TempDir(), bin: t.TempDir()}
	for link, target := range map[string]string{
		filepath.Join(w.bin, "dsfarm"):   testrig.Binary(t),
		filepath.Join(w.bin, "consul"):   testrig.ConsulBinary(t),
		filepath.Join(w.dir, "examples"): filepath.Join(testrig.Root(t), "examples"),
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() {
		if !t.Failed() && len(w.blocks) > 0 {
			t.Errorf("nothing checks these blocks of %s: %q", path, w.blocks)
		}
	})
	return w
}

// next returns the next block, which must hold some text.
func (w *walk) next(text string) (block string) {
	w.f.t.Helper()
	if len(w.blocks) == 0 || !strings.Contains(w.blocks[0], text) {
		w.f.t.Fatalf("the next block should hold %q, but the page goes on with %q", text, w.blocks)
	}
	block, w.blocks = w.blocks[0], w.blocks[1:]
	return block
}

// run runs the next block, in which every command must succeed, and returns its output.
func (w *walk) run(text string) string {
	w.f.t.Helper()
	block := w.next(text)
	cmd := exec.Command("sh", "-ec", w.functions+block)
	cmd.Dir = w.dir
	cmd.Env = append(w.f.Env(), "DSFARM_PREFIX=", "PATH="+w.bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	p := testrig.StartProcess(w.f.t, cmd)
	if code := p.Wait(); code != 0 {
		w.f.t.Fatalf("this block exited with %d:\n%s", code, block)
	}
	return p.Output()
}

func TestDocsReadmeGetsAFleetRunning(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	readme := f.walk("../README.md")
	readme.next("make demo")

	// The daemons take the README's flags, and then a port and a root of the test's.
	daemons := readme.next("dsfarm farm")
	flags := func(command string) []string {
		return strings.Fields(captures(`(?m)^dsfarm `+command+`([^#\n]*)`, daemons)[0])
	}
	f.startFarm(flags("farm")...)
	web1 := f.newNode("web1", flags("agent")...)
	web1.start("--root", web1.root)

	wantText(t, readme.run("dsfarm apply"), "logship", "passing")
	wantText(t, f.walk("../docs/cli.md").run("dsfarm plan"), "gain", "running")
}

func TestDocsPreviewOfAP2TakeoverWritesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.CLI("kv", "import", "@testdata/p2-tree.json")
	f.Put("labels/node/db04.example.test", `{"env":"production","role":"db"}`)
	before := f.Snapshot("")
	wantText(t, f.walk("../docs/p2.md").run("dsfarm plan"), "rc/", "gain", "db04.example.test")
	f.wantUntouched(before)
	if now := f.Keys(""); len(now) != len(before) {
		t.Errorf("%d keys became %d", len(before), len(now))
	}
}

func TestDocsManageAFleetWithConsulKV(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.startFarm()
	web1, _, web3 := f.startNode("web1"), f.startNode("web2"), f.startNode("web3")
	logs, w := ds("logs"), f.walk("../docs/consul-kv.md")
	waitVersion := func(version string) {
		t.Helper()
		for _, node := range []string{"web1", "web2", "web3"} {
			f.waitValue("reality/"+node+"/logship", version)
		}
	}

	w.run("put labels/node/")
	w.run("put daemon_sets/logs -")
	waitVersion("v1")
	f.waitState(logs, status.Converged)
	f.waitState(rc("shop"), status.Converged)
	f.waitIntents("shop", "web1", "web2")
	wantText(t, w.run("get -keys"), "converged", "new_revision", `"daemon_set_id":"logs"`, "passing", web1.session())

	w.functions = w.next("edit() {")
	w.run("replicas_desired: 1")
	f.waitIntents("shop", "web1")
	w.run("s/disabled: false")
	f.waitState(logs, status.Disabled)
	w.run("s/disabled: true")
	f.waitState(logs, status.Converged)
	f.waitValue("dsfarm/revisions/daemon_sets/logs/spec", "disabled: false")
	f.Put("daemon_sets/logs", "logs.yaml")
	f.waitState(logs, status.Invalid)
	w.run("logs/spec")
	f.waitState(logs, status.Converged)

	w.run("canary: 1")
	f.waitProblem(logs, status.AwaitsPromotion)
	w.run("s/paused: false")
	f.waitValue("daemon_sets/logs", "paused: true")
	if st := f.waitState(logs, status.Paused); st.Updated != 1 {
		t.Errorf("%d pods are updated, and not the canary alone", st.Updated)
	}
	w.run("promote")
	waitVersion("v2")
	wantText(t, w.run("manifests/"), "v1", "v2")
	waitVersion("v1")

	w.run("put dsfarm/approvals/freeze/")
	f.waitStatus(logs, "the restart to wait", func(st status.Status) bool { return st.State == status.Frozen && st.Reasons[status.Waiting] == 3 })
	w.run("delete dsfarm/approvals/freeze/")
	f.waitGone("dsfarm/approvals/restart/")
	f.waitReason(logs, status.Running, 3)

	w.run("orders/suspend")
	w.run("orders/logs")
	f.waitGone("dsfarm/events/node/web3/logs/")
	f.waitReason(logs, status.Running, 3)
	f.waitReason(rc("shop"), status.Running, 1)

	w.run("approvals/source/")
	if output, code := f.run("plan", "-f", "../examples/shop.yaml", "--source", "infra", "--prune"); code != 0 || !strings.Contains(output, "ds/logs would be deleted") {
		t.Errorf("a stamp that was put by hand gives %d: %s", code, output)
	}

	w.run("draining")
	f.waitIntents("shop", "web2")
	f.waitReason(rc("shop"), status.Cordoned, 1)
	f.waitReason(rc("shop"), status.Tainted, 1)
	f.waitIntents("logship", "web1", "web2", "web3")
	w.run("delete dsfarm/taints/")
	f.waitGone("dsfarm/taints/")

	// web3 dies with its pod running, and its session need not take 20 s to end.
	web3.end(syscall.SIGKILL)
	if _, err := f.Client.Session().Destroy(web3.session(), nil); err != nil {
		t.Fatal(err)
	}
	w.run("delete labels/node/web3")
	f.waitGone("intent/web3/")
	w.run("delete dsfarm/nodes/web3")
	f.waitGone("dsfarm/revisions/down/web3")
	if left := slices.DeleteFunc(f.Keys(""), func(key string) bool { return !strings.Contains(key, "web3") }); len(left) > 0 {
		t.Errorf("the retired node left %v", left)
	}

	w.run("role=web,az=a")
	f.waitState(logs, status.Held)
	f.waitValue("dsfarm/alerts/removals_held/daemon_sets/logs", "max_removals")
	wantText(t, w.run("approvals/daemon_sets/logs 1"), "removals_held")
	f.waitIntents("logship", "web1")

	wantText(t, w.run("approvals/silence/"), "moving the log store")

	w.run("delete replication_controllers/shop")
	f.waitIntents("shop")
	kept := f.Snapshot("intent/web1/logship")
	w.run("daemon_set_id")
	f.waitGone("daemon_sets/", "labels/pod/", "dsfarm/status/")
	f.wantUntouched(kept)
	w.run("delete intent/")
	f.waitGone("reality/")

	f.waitOpen()
	if held := f.incidents("removals_held"); len(held) != 1 {
		t.Errorf("only the narrowed selector should have been held: %+v", held)
	}
}
