package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

// P2's own programs wrote testdata/p2-tree.json.
func TestTreeWrittenByP2IsServedUnchanged(t *testing.T) {
	t.Parallel()
	var (
		logship = ds("40a5d275-6fd6-4212-b784-227c917c4bb3")
		metrics = ds("1268af49-581f-40d2-be53-d792fba6676f")
		scanner = ds("6ee8f3d5-cd98-4ecd-919f-221f7dc356de")
	)
	f := newFleet(t)
	f.CLI("kv", "import", "@testdata/p2-tree.json")
	before := f.Snapshot("")
	f.startFarm()
	current := func(pods int) func(status.Status) bool {
		return func(st status.Status) bool { return st.Desired == pods && st.Scheduled == pods && st.Updated == pods }
	}
	f.waitStatus(logship, "10 current pods", current(10))
	f.waitStatus(metrics, "8 current pods", current(8))
	f.waitStatus(scanner, "3 current pods", current(3))
	f.waitState(scanner, status.Disabled)

	const node = "db04.example.test"
	f.CLI("kv", "put", "labels/node/"+node, `{"disk":"ssd","env":"production","role":"db"}`)
	f.waitStatus(logship, "11 current pods", current(11))
	f.waitStatus(metrics, "9 current pods", current(9))
	f.waitReason(scanner, status.Waiting, 1)
	for _, key := range []string{"intent/%/logship", "labels/pod/%/logship", "intent/%/metrics-agent", "labels/pod/%/metrics-agent"} {
		ours, _ := f.Get(strings.Replace(key, "%", node, 1))
		if p2s, _ := f.Get(strings.Replace(key, "%", "db01.example.test", 1)); ours != p2s || ours == "" {
			t.Errorf("%s is %q on the new node, where P2 writes %q", key, ours, p2s)
		}
	}

	added := slices.DeleteFunc(f.Keys(""), func(key string) bool {
		return before[key] != 0 || strings.HasPrefix(key, "dsfarm/") || strings.HasPrefix(key, "lock/")
	})
	if len(added) != 5 {
		t.Errorf("want only the new node's labels and two pods, got %v", added)
	}
	f.outlastRemovalDelay()
	f.wantUntouched(before)
}
