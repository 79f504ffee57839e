package admin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestEachOfManyRenamesIsOneTransaction(t *testing.T) {
	r := newRig(t)
	const count = 25
	apply := func(stem string) {
		var sets []*fleet.Set
		for i := range count {
			ref := types.SetRef{Kind: types.DaemonSet, ID: types.SetID(fmt.Sprint(stem, i))}
			sets = append(sets, fleet.ParseSet(ref, kv.Entry{Key: keys.Spec(ref), Value: fmt.Appendf(nil, "node_selector: role=web\nmanifest: {id: p%d}\n", i)}))
		}
		// With another change before them, the renames do not happen to fill transactions evenly.
		sets = append(sets, fleet.ParseSet(logs, kv.Entry{Key: keys.Spec(logs), Value: fmt.Appendf(nil, "node_selector: role=web\nmanifest: {id: logship, config: {v: %s}}\n", stem)}))
		r.must(r.o.Apply(t.Context(), sets, Source{Name: "infra", Prune: true}))
	}
	apply("old")
	r.proxy.Set(testrig.Delay(0).When(func(request testrig.Request) bool {
		for i := range count {
			has := func(stem string) bool {
				return strings.Contains(string(request.Body), fmt.Sprintf(`"daemon_sets/%s%d"`, stem, i))
			}
			if has("old") != has("new") {
				t.Errorf("a transaction has only half of rename %d", i)
			}
		}
		return false
	}))
	apply("new")
	if made, left := r.Keys("daemon_sets/new"), r.Keys("daemon_sets/old"); len(made) != count || len(left) > 0 {
		t.Errorf("%v were made, and %v are left", made, left)
	}
}

func TestAChangeStandsIfItCannotBeRecorded(t *testing.T) {
	r := newRig(t)
	r.Put(keys.Spec(logs), logsSpec)
	r.proxy.Set(testrig.Status(403).When(func(request testrig.Request) bool {
		return strings.Contains(string(request.Body), string(keys.Changes))
	}))
	outcome := r.must(r.o.Disable(t.Context(), []types.SetRef{logs}))
	r.want(keys.Spec(logs), logsSpec+"disabled: true\n")
	if len(outcome.Warnings) != 1 || !strings.Contains(outcome.Warnings[0], "could not be recorded") {
		t.Errorf("the warnings are %q", outcome.Warnings)
	}
}
