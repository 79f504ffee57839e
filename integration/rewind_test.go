package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// rewinding is a fleet whose set "app" ran revision 1 when a backup was taken. Since
// then it has gone to revision 2, the set "newer" has come, and the node "late" has joined.
type rewinding struct {
	*fleet
	farm       *farm
	app, newer *daemon
	early      []*node
	late       *node
}

func (r *rewinding) deploy(version int) {
	r.apply(ds("app"), fmt.Sprintf("node_selector: role=web\nrollout: {max_unavailable: 1, min_ready: 1s}\nmanifest: %s", r.app.manifest(fmt.Sprintf("config: {v: %d}", version))))
}

func (r *rewinding) deployNewer() {
	r.apply(ds("newer"), quickSpec("role=web", r.newer.manifest(), "max_removals: 0"))
}

func startRewinding(t *testing.T, backUp func(*fleet)) *rewinding {
	t.Helper()
	f := newFleet(t).withPager()
	r := &rewinding{fleet: f, farm: f.startFarm(), app: f.newDaemon("app"), newer: f.newDaemon("newer")}
	for _, name := range []string{"a", "b"} {
		r.early = append(r.early, f.startNode(name, "--label", "role=web"))
	}
	r.deploy(1)
	r.waitRunning("app", 2)
	backUp(f)
	r.deploy(2)
	r.waitRunning("app", 2)
	r.deployNewer()
	r.late = f.startNode("late", "--label", "role=web")
	r.waitRunning("app", 3)
	r.waitRunning("newer", 3)
	return r
}

func (f *fleet) waitRunning(set string, pods int) {
	f.t.Helper()
	f.waitStatus(ds(set), fmt.Sprint("convergence on ", pods), func(st status.Status) bool { return st.State == status.Converged && st.Available == pods })
}

func (r *rewinding) nodes() []*node { return append(slices.Clone(r.early), r.late) }

// wantNothingRestarted expects the agents to be up to date.
func (r *rewinding) wantNothingRestarted() {
	r.t.Helper()
	for _, n := range r.nodes() {
		n.catchUp()
		starts := 2
		if n == r.late {
			starts = 1
		}
		r.app.waitOne(n, starts)
		r.newer.waitOne(n, 1)
	}
}

func (r *rewinding) waitKept(pod string, nodes ...*node) {
	r.t.Helper()
	for _, n := range nodes {
		r.waitValue("dsfarm/health/"+n.name+"/"+pod, `"Kept":"`)
	}
}

func restored(t *testing.T) *rewinding {
	t.Helper()
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	r := startRewinding(t, func(f *fleet) { f.CLI("snapshot", "save", snapshot) })
	r.CLI("snapshot", "restore", snapshot)
	r.waitKept("app", r.nodes()...)
	r.waitKept("newer", r.nodes()...)
	return r
}

func TestARestoreRestartsNothingAndEndsWhenTheSpecsAreBack(t *testing.T) {
	t.Parallel()
	r := restored(t)
	testrig.EventuallyNil(t, "the page", func() error {
		if open := r.waitOpen("store_rewound")[0]; !strings.Contains(fmt.Sprint(open.Details), "ds/app, pod newer") {
			return fmt.Errorf("it is %+v", open)
		}
		return nil
	})
	r.waitReason(ds("app"), status.Rewound, 3)
	if output, code := r.run("rollout", "status", "ds/app"); code != 1 || !strings.Contains(output, "dsfarm/approvals/recover yes") {
		t.Errorf("rollout status exits with %d and says:\n%s", code, output)
	}
	r.early[0].end(syscall.SIGKILL)
	r.early[0].start()
	r.wantNothingRestarted()

	r.deploy(2)
	r.deployNewer()
	r.waitRunning("app", 3)
	r.waitRunning("newer", 3)
	r.waitOpen()
	r.wantNothingRestarted()
	if all := r.pager.Incidents(); len(all) != 1 {
		t.Errorf("want one incident, got %+v", all)
	}
}

func TestRecoveryGoesBackWithinTheBudget(t *testing.T) {
	t.Parallel()
	r := restored(t)
	r.waitReason(ds("app"), status.Rewound, 3)
	r.wantExit(0, "", "freeze", "ds/app", "--reason", "an audit")
	r.wantExit(0, "ds/app keeps its pod as it is until it is unfrozen, on 3 nodes", "recover", "--dry-run")
	r.wantExit(0, "", "unfreeze", "ds/app")
	output, _ := r.run("recover")
	wantText(t, output, "ds/app goes back", "pod newer stops, since no set wants it, on 3 nodes")
	r.waitRunning("app", 3)
	for _, n := range r.nodes() {
		r.newer.waitNone(n)
	}
	r.app.waitOne(r.early[0], 3)
	r.app.waitOne(r.late, 2)
	for _, event := range r.events(ds("app")) {
		if event.Type == "updated" && len(event.Nodes) != 1 {
			t.Errorf("the budget is 1, but: %s", event.Message)
		}
	}
	r.waitOpen()
	r.waitGone("dsfarm/approvals/recover", "dsfarm/approvals/daemon_sets/", "labels/pod/a/newer")
	output, _ = r.run("recover")
	wantText(t, output, "nothing to recover from")
}

// importSlowly brings in an export one tree at a time, and lets the agents act on each.
func (r *rewinding) importSlowly(export string, backwards bool) {
	r.t.Helper()
	var entries []map[string]json.RawMessage
	if err := json.Unmarshal([]byte(export), &entries); err != nil {
		r.t.Fatal(err)
	}
	trees := []string{"daemon_sets/", "dsfarm/cluster", "dsfarm/", "intent/", "labels/", "lock/", "reality/"}
	parts := make([][]map[string]json.RawMessage, len(trees))
	for _, entry := range entries {
		at := slices.IndexFunc(trees, func(tree string) bool { return strings.HasPrefix(string(entry["key"]), `"`+tree) })
		parts[at] = append(parts[at], entry)
	}
	if backwards {
		slices.Reverse(parts)
	}
	for _, part := range parts {
		text, _ := json.Marshal(part)
		r.CLI("kv", "import", "@"+r.file(string(text)))
		r.early[0].catchUp()
	}
}

func TestAnImportStopsNothing(t *testing.T) {
	t.Parallel()
	for name, backwards := range map[string]bool{"in key order": false, "backwards": true} {
		t.Run("into an empty store "+name, func(t *testing.T) {
			t.Parallel()
			r := startRewinding(t, func(*fleet) {})
			data := filepath.Join(r.early[0].root, "pods", "app", "data")
			if err := os.WriteFile(data, nil, 0o600); err != nil {
				t.Fatal(err)
			}
			export := r.CLI("kv", "export")
			r.farm.stop()
			r.late.end(syscall.SIGKILL)
			r.CLI("kv", "delete", "-recurse", "")
			r.importSlowly(export, backwards)
			r.late.start()
			r.startFarm()
			r.wantNothingRestarted()
			r.waitRunning("app", 3)
			if _, err := os.Stat(data); err != nil || len(r.pager.Incidents()) > 0 {
				t.Errorf("the pod's file: %v; incidents: %+v", err, r.pager.Incidents())
			}
		})
		t.Run("over a live store "+name, func(t *testing.T) {
			t.Parallel()
			var export string
			r := startRewinding(t, func(f *fleet) { export = f.CLI("kv", "export") })
			r.farm.stop()
			r.importSlowly(export, backwards)
			r.waitKept("app", r.early...)
			r.startFarm()
			r.waitOpen("store_rewound")
			r.wantNothingRestarted()
		})
	}
}

func TestAPodStartsOnlyOnceItHasAReportThatARestoreWouldLose(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	web1, d := f.startNode("web1"), f.newDaemon("app")
	web1.catchUp()
	f.proxy.Set(testrig.LateTxn(time.Second))
	f.Put("intent/web1/app", d.manifest())
	d.waitOne(web1, 1)
	if f.Index("dsfarm/health/web1/app") == 0 {
		t.Error("the pod runs, and Consul has no report of it")
	}
}

func TestASnapshotFromAnEarlierRecoveryStopsNothing(t *testing.T) {
	t.Parallel()
	const approval, mark = "dsfarm/approvals/recover", "labels/pod/a/newer"
	r := restored(t)
	a, snapshot := r.early[0], filepath.Join(t.TempDir(), "snapshot")
	a.end(syscall.SIGKILL)
	r.Put(approval, "yes")
	r.waitValue(mark, "dsfarm_recover")
	testrig.Eventually(t, "the approval to be given an end", func() bool {
		stored, _, err := r.Client.KV().Get(approval, nil)
		return err == nil && stored != nil && time.Until(time.Unix(int64(stored.Flags), 0)) > 9*time.Minute //nolint:gosec // a time in seconds
	})
	r.farm.Signal(syscall.SIGTERM)
	r.farm.Wait()
	// It is as if the snapshot were restored long after.
	_, err := r.Client.KV().Put(&api.KVPair{Key: approval, Value: []byte("yes"), Flags: 1}, nil)
	r.must(err)
	r.CLI("snapshot", "save", snapshot)

	a.start()
	r.newer.waitNone(a)
	r.farm = r.startFarm()
	r.deployNewer()
	r.newer.waitOne(a, 2)
	r.waitValue("dsfarm/health/a/newer", `"passing"`)
	r.farm.Signal(syscall.SIGTERM)
	r.farm.Wait()
	r.CLI("snapshot", "restore", snapshot)
	a.catchUp()
	r.startFarm()
	r.waitGone(approval, mark)
	r.waitKept("newer", a)
	a.catchUp()
	r.newer.waitOne(a, 2)
}
