package web

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestManyTabsShareOneResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			m      memo[int32]
			builds atomic.Int32
			tabs   sync.WaitGroup
		)
		slow := func() int32 {
			time.Sleep(3 * memoLife)
			return builds.Add(1)
		}
		for range 35 {
			tabs.Go(func() { m.get("/", slow) })
			time.Sleep(memoLife / 10)
		}
		tabs.Wait()
		if builds.Load() != 1 {
			t.Errorf("the page was built %d times", builds.Load())
		}
		time.Sleep(memoLife)
		if got := m.get("/", slow); got != 2 {
			t.Errorf("an expired page gives build %d", got)
		}
		for i := range 2 * memoSize {
			m.get(fmt.Sprint(i), func() int32 { return 0 })
		}
		if len(m.entries) > memoSize {
			t.Errorf("%d pages are kept", len(m.entries))
		}
	})
}

func TestPreviewsKeepToTheirShare(t *testing.T) {
	const cost, span = 30 * time.Millisecond, 10 * time.Minute
	var (
		b     budget
		spent time.Duration
	)
	start := time.Now()
	for now := start; now.Sub(start) < span; now = now.Add(time.Millisecond) {
		if b.left(now) > 0 {
			b.credit, spent, now = b.credit-cost, spent+cost, now.Add(cost)
		}
	}
	if spent < span/10 || spent > span/10+surveyBurst+cost {
		t.Errorf("previews took %s of %s", spent, span)
	}
}

func TestAMapAdmitsMissingAndOldReasons(t *testing.T) {
	set := func(id types.SetID) api.Set {
		return api.Set{SetRef: types.SetRef{ID: id}, Name: "ds/" + string(id)}
	}
	sets := []api.Set{set("a"), set("b")}
	roster := []member{{name: "down", labels: &fleet.Labelling{}, state: api.Down}, {name: "idle", labels: &fleet.Labelling{}}, {name: "sick", labels: &fleet.Labelling{}}}
	found := map[types.SetRef]*finding{
		sets[0].SetRef: newFinding([]plan.Verdict{{Node: "sick", Reason: status.Running}}, time.Now(), version{}),
	}
	summary := func() (text string) {
		st := stand(roster, sets, found, true)
		for _, s := range st.all {
			text += fmt.Sprintf("%s=%s ", s.Node, s.Look.Word)
		}
		return text + st.caveat
	}
	if got := summary(); got != "down=not_ready idle=unknown sick=running Incomplete: the reasons of 1 set have not been worked out yet." {
		t.Errorf("with one preview missing: %s", got)
	}
	found[sets[1].SetRef] = newFinding([]plan.Verdict{{Node: "gone", Reason: status.RemovalHeld}, {Node: "sick", Reason: status.Unhealthy}},
		time.Now().Add(-time.Hour), version{})
	if got := summary(); got != "down=not_ready gone=removal_held idle=not_selected sick=unhealthy Some reasons here are up to 1h0m15s old." {
		t.Errorf("with an old preview: %s", got)
	}
}

func TestEachReasonHasItsOwnMark(t *testing.T) {
	seen := map[string]status.Reason{}
	for reason, l := range reasonLooks {
		if other, taken := seen[l.Mark]; taken || l.Mark == "" {
			t.Errorf("%s has the mark %q, as has %s", reason, l.Mark, other)
		}
		seen[l.Mark] = reason
	}
}

func TestABarIsFullOrEmptyOnlyWhenItsCountIs(t *testing.T) {
	for want, of := range map[string][2]int{"0%": {0, 0}, "2%": {1, 10_000}, "50%": {1, 2}, "97%": {9_999, 10_000}, "100%": {3, 2}} {
		if got := percent(of[0], of[1]); got != want {
			t.Errorf("%d of %d is drawn as %s, want %s", of[0], of[1], got, want)
		}
	}
}

func TestCommandsCarryThePrefix(t *testing.T) {
	commands := shell{"prod/"}.forNode(api.Node{Name: "web1"})
	if got := commands[0].Line + "; " + commands[len(commands)-1].Line; got != "dsfarm --prefix=prod describe node/web1; consul kv get prod/labels/node/web1" {
		t.Errorf("the commands are: %s", got)
	}
}
