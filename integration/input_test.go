package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

// unmarkedUTF16 saves ASCII text as little-endian UTF-16 with no byte order mark.
func unmarkedUTF16(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }

func TestBadSpecFreezesOnlyItsOwnSet(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec   string
		reason status.Reason
		says   []string
	}{
		"misspelt":        {"manifest: {id: logship}\nnode_selecter: role=db", "invalid_spec", []string{"line 2", "node_selector", "consul kv put daemon_sets/logs"}},
		"empty":           {"", status.Empty, []string{"empty"}},
		"unmarked UTF-16": {unmarkedUTF16(spec("logship", "role=db")), "invalid_spec", []string{"UTF-16 without a byte order mark", "save it as UTF-8"}},
		"pod id":          {spec("shipper", "role=web"), "invalid_spec", []string{`"shipper"`, `"logship"`, "cannot change"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, _ := logsOn(t, []string{"a", "b"})
			before := f.Snapshot("intent/")
			f.apply(ds("logs"), c.spec)
			f.waitState(ds("logs"), status.Invalid)
			wantText(t, f.waitProblem(ds("logs"), c.reason).Message, c.says...)
			wantText(t, f.waitOpen("invalid_spec")[0].Summary, "ds/logs")

			f.label("{}", "a")
			f.label("role=web", "c")
			f.outlastRemovalDelay()
			f.wantUntouched(before)
			if got := f.Keys("intent/"); len(got) != len(before) {
				t.Errorf("a frozen set gained a pod: %v", got)
			}

			f.apply(ds("logs"), spec("logship", "role=web"))
			f.waitIntents("logship", "b", "c")
			f.waitOpen()
		})
	}
}

func TestBadLabelsFreezeOnlyTheirOwnNode(t *testing.T) {
	t.Parallel()
	f, _ := logsOn(t, []string{"a", "b", "c"})
	before := f.Snapshot("intent/a/")
	f.CLI("kv", "put", "labels/node/a", `{"role": "web"`)
	problem := f.waitProblem(ds("logs"), status.InvalidLabels)
	wantText(t, problem.Message, "consul kv put labels/node/a")
	wantText(t, f.waitOpen("invalid_labels")[0].Summary, "1 node", ": a")

	f.label("{}", "b")
	f.apply(ds("monitor"), spec("monitor", ""))
	f.waitIntents("logship", "a", "c")
	f.waitReason(ds("monitor"), status.InvalidLabels, 1)
	f.waitIntents("monitor", "b", "c")

	f.label("role=web", "a")
	f.waitIntents("monitor", "a", "b", "c")
	f.waitOpen()
	f.wantUntouched(before)
}

func TestLabelsInUnmarkedUTF16KeepTheirNodesPods(t *testing.T) {
	t.Parallel()
	f, _ := logsOn(t, []string{"a", "b", "c"})
	before := f.Snapshot("intent/")
	f.Put("labels/node/a", unmarkedUTF16("role=db"))
	wantText(t, f.waitProblem(ds("logs"), status.InvalidLabels).Message, "UTF-16 without a byte order mark", "save it as UTF-8")
	f.outlastRemovalDelay()
	f.wantUntouched(before)
}

func TestFolderKeysAreNeitherSetsNorNodes(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for _, folder := range []string{"daemon_sets/", "daemon_sets/drafts/", "labels/", "labels/node/", "labels/node/east/"} {
		f.Put(folder, "")
	}
	f.label("\ufeffrack: 07\r\n", "a")
	f.apply(ds("logs"), "\ufeff---\r\nnode_selector: {rack: 07} # as typed\r\nmanifest: {id: logship}\r\n")
	f.startFarm()
	if st := f.waitReason(ds("logs"), status.Starting, 1); len(st.Reasons) != 1 || len(st.Problems) > 0 {
		t.Errorf("want one node and no problem, got %+v", st)
	}
	if got := f.Keys("lock/"); !slices.Equal(got, []string{"lock/daemon_sets/logs"}) {
		t.Errorf("the locks are %v", got)
	}
}

func TestNewerStoreFormatIsRefused(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	running := f.startFarm()
	f.Put("dsfarm/cluster", `{"format":2,"id":"future"}`)
	if code := running.Wait(); code != 1 {
		t.Errorf("a running farm exited with %d, want 1", code)
	}

	f.label("{}", "a")
	f.apply(ds("logs"), spec("logship", ""))
	before := f.Snapshot("")
	output, code := f.run("farm", "--listen", "127.0.0.1:0")
	if after := f.Keys(""); code != 1 || len(after) != len(before) {
		t.Errorf("a new farm exited with %d and left the keys %v", code, after)
	}
	wantText(t, output, "dsfarm/cluster has format 2", "upgrade dsfarm")
	f.wantUntouched(before)
}
