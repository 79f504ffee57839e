package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Each folder of testdata/formats is what some version stored. recordFixture tells the story.
func TestStoredFormatsOpenWhole(t *testing.T) {
	t.Parallel()
	if *recordFormat != "" {
		t.Run("record", func(t *testing.T) { recordFixture(t, filepath.Join("testdata", "formats", *recordFormat)) })
	}
	dirs, err := filepath.Glob("testdata/formats/*")
	if err != nil || len(dirs) == 0 {
		t.Fatalf("found no fixture: %v", err)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			f := newFleet(t).withLastingPager()
			f.CLI("kv", "import", "@"+filepath.Join(dir, "kv.json"))
			f.wantEveryFieldKept()
			f.wantFleetCarriesOn(filepath.Join(dir, "root"))
		})
	}
}

func (f *fleet) wantFleetCarriesOn(root string) {
	app, monitor := ds("app"), ds("monitor")
	// The hard case: the new store's indexes have passed the one that the rollout
	// remembers, while the charged pod's is still below it.
	var memory setstate.State
	stored, _ := f.Get(keys.State(app))
	f.must(json.Unmarshal([]byte(stored), &memory))
	after := uint64(memory.Rollout.After)
	if f.Index("intent/web1/app") >= after {
		f.t.Fatalf("the fixture's indexes are too low: its rollout began at %d", after)
	}
	for i := 0; f.Index("labels/node/spare") <= after; i++ {
		f.label("n="+strconv.Itoa(i), "spare")
	}
	before := f.Snapshot("intent/")
	for _, tree := range []string{"labels/pod/", "reality/", "dsfarm/claims/", "dsfarm/cluster", "dsfarm/approvals/freeze/", "dsfarm/approvals/source/"} {
		maps.Copy(before, f.Snapshot(tree))
	}

	web2 := f.newNode("web2", "--address", "127.0.0.2")
	f.must(os.CopyFS(web2.root, os.DirFS(root)))
	processes := map[string]proc.ID{"app": web2.revive("app"), "api": web2.revive("api")}
	_, hasCache := f.Get(keys.Spec(ds("cache")))
	if hasCache {
		processes["cache"] = web2.revive("cache")
	}
	web2.start()
	web2.waitAlive()
	f.startFarm("--name", "successor")

	f.waitStatus(app, "the stall, with web2 waiting", func(st status.Status) bool {
		return st.Farm == "successor" && st.State == status.Stalled && st.Available == 1 && st.Reasons[status.Waiting] == 1
	})
	if stuck := f.waitProblem(app, "rollout_stalled").Nodes; !slices.Equal(stuck, []types.NodeName{"web1"}) {
		f.t.Errorf("the rollout waits for %v", stuck)
	}
	f.waitStatus(monitor, "the hold", func(st status.Status) bool { return st.Farm == "successor" && st.State == status.Held })
	f.waitStatus(rc("api"), "its replica", func(st status.Status) bool { return st.Farm == "successor" && st.State == status.Converged })
	if hasCache {
		f.waitStatus(ds("cache"), "the freeze", func(st status.Status) bool {
			return st.Farm == "successor" && st.State == status.Frozen && st.Available == 1
		})
		f.waitService("cache", "127.0.0.2:6379 passing")
		f.expect(0, "operator@host.example ran freeze", "get events ds/cache")
	}
	web2.catchUp()
	f.wantUntouched(before)
	for pod, id := range processes {
		f.waitValue("dsfarm/health/web2/"+pod, `"Restarts":0`)
		now := f.read(web2.root, "state", pod+".json")
		if !id.Alive() || string(setFields(now, map[string]string{"pid": strconv.Itoa(id.PID)})) != string(now) {
			f.t.Errorf("%s was restarted: its process was %d, and its record is %s", pod, id.PID, now)
		}
	}

	// Both ways out still work, and the second shows that the process is the agent's own.
	f.Put(keys.Approval(monitor), "1")
	f.waitIntents("monitor")
	// The deadline that made the fixture stall is too short for web2 on a busy machine.
	hasty, _ := f.Get(keys.Spec(app))
	f.apply(app, strings.Replace(hasty, "progress_deadline: 2s", "progress_deadline: 10m", 1))
	f.waitStatus(app, "web2 still waiting", func(st status.Status) bool { return st.Reasons[status.Waiting] == 1 })
	f.Put(keys.Taint("web1", keys.Cordoned), "")
	f.waitValue("reality/web2/app", "new")
	if processes["app"].Alive() || !processes["api"].Alive() {
		f.t.Error("the update did not replace app's process, and that alone")
	}
	f.waitGone("dsfarm/alerts/")
	if incidents := f.pager.Incidents(); len(incidents) > 0 || f.pager.Requests() < 2 {
		f.t.Errorf("want two resolutions and no new incident, got %d requests and %+v", f.pager.Requests(), incidents)
	}
}

// revive starts a process, and puts its identity and user in a pod's record in
// place of those of the recording machine.
func (n *node) revive(pod string) proc.ID {
	f := n.f
	id, err := proc.Start(proc.Command{Args: []string{"sleep", "600"}, Env: os.Environ(), Dir: n.root}, nil, func(proc.ID) error { return nil })
	f.must(err)
	f.t.Cleanup(func() {
		if id.Alive() {
			_ = syscall.Kill(id.PID, syscall.SIGKILL) // it may have just ended
		}
		id.Reap()
	})
	self, err := user.Current()
	f.must(err)
	path := filepath.Join(n.root, "state", pod+".json")
	record := strings.Replace(string(f.read(path)), `"pods"`, strconv.Quote(self.Username), 1)
	f.must(os.WriteFile(path, setFields([]byte(record), map[string]string{
		"pid": strconv.Itoa(id.PID), "start": fmt.Sprint(id.Start), "boot": strconv.Quote(id.Boot), "uid": self.Uid, "gid": self.Gid,
	}), 0o600))
	return id
}

// wantEveryFieldKept decodes each stored record and encodes it again.
func (f *fleet) wantEveryFieldKept() {
	for _, kind := range []struct {
		prefix, suffix string
		record         reflect.Type
	}{
		{"dsfarm/cluster", "", reflect.TypeFor[cluster.Identity]()},
		{"dsfarm/farms/", "", reflect.TypeFor[cluster.Farm]()},
		{"dsfarm/nodes/", "", reflect.TypeFor[nodeinfo.Node]()},
		{"dsfarm/health/", "", reflect.TypeFor[nodeinfo.Health]()},
		{"dsfarm/status/", "", reflect.TypeFor[status.Status]()},
		{"dsfarm/revisions/", "/state", reflect.TypeFor[setstate.State]()},
		{"dsfarm/alerts/", "", reflect.TypeFor[alertbook.Record]()},
		{"dsfarm/claims/", "", reflect.TypeFor[map[types.PodID]types.Claims]()},
		{"dsfarm/events/", "", reflect.TypeFor[events.Event]()},
	} {
		found := slices.DeleteFunc(f.Keys(kind.prefix), func(key string) bool { return !strings.HasSuffix(key, kind.suffix) })
		if len(found) == 0 {
			f.t.Errorf("the fixture has nothing under %s", kind.prefix)
		}
		for _, key := range found {
			value, _ := f.Get(key)
			for stream := json.NewDecoder(strings.NewReader(value)); stream.More(); {
				var text json.RawMessage
				var was, is any
				record := reflect.New(kind.record).Interface()
				f.must(stream.Decode(&text))
				f.must(json.Unmarshal(text, record))
				f.must(json.Unmarshal(text, &was))
				f.must(json.Unmarshal(status.Encode(record), &is))
				if !keeps(is, was) {
					f.t.Errorf("%s loses something: %s becomes %s", key, text, status.Encode(record))
				}
			}
		}
	}
}

// keeps reports whether a JSON value has all of an older one. It may have more fields.
func keeps(is, was any) bool {
	switch was := was.(type) {
	case map[string]any:
		fields, ok := is.(map[string]any)
		for name, value := range was {
			ok = ok && keeps(fields[name], value)
		}
		return ok
	case []any:
		items, ok := is.([]any)
		return ok && slices.EqualFunc(items, was, keeps)
	default:
		return is == was
	}
}

func TestACanaryCanBePromotedAfterAnImport(t *testing.T) {
	t.Parallel()
	old, set := newFleet(t), ds("app")
	for i := range 60 {
		old.label("role=web,n="+strconv.Itoa(i), "a")
	}
	old.label("role=web", "b")
	old.apply(set, spec("app", "role=web", "rollout: {min_ready: 100ms, canary: 1, promote: manual}"))
	old.startFarm()
	old.waitIntents("app", "a")
	old.prepare("app", "a")
	old.waitProblem(set, status.AwaitsPromotion)

	f := newFleet(t)
	f.CLI("kv", "import", "@"+f.file(old.CLI("kv", "export")))
	f.startFarm()
	f.waitProblem(set, status.AwaitsPromotion)
	f.waitIntents("app", "a")
	f.Put(keys.Approval(set), plan.Promote)
	f.waitIntents("app", "a", "b")
}
