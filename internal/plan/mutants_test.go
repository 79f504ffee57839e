//go:build mutants

package plan_test

import (
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// mutant is a planner with one rule taken out, and the words with which the
// simulation must fail on it.
type mutant struct {
	name, caughtBy  string
	file, old, with string
}

var mutants = []mutant{
	{"a rollback that excuses every pod", "rule budget", "rollout/door.go",
		"case d.policy.Unreported || fix:", "case d.policy.Unreported || fix || d.ro.Promoted && d.policy.Canary == 0:"},
	{"a silent node that frees its budget", "rule (budget|canary)", "rollout/tally.go", "case charged || live && !excused:", "case live && !excused:"},
	{"a deleted intent that ends its charge", "rule (budget|canary)", "rollout/charges.go", "|| excuse && pod.Current:", "|| excuse && pod.Current || pod.Damaged:"},
	{"a repair that brings the new revision", "rule (pause|budget|canary|min_health)", "admit.go", "want{Manifest: d.meant}", "d.want"},
	{"a lost state that starts afresh", "rule state", "subject.go", "s.lost != \"\" && s.approval.reset", "s.lost != \"\""},
	{"a percentage that counts dead nodes", "rule budget", "decide.go", "o.desiredUp(), vacant", "o.desired(), vacant"},
	{"no pause", "rule pause", "rollout/door.go", "case d.policy.Paused:", "case false:"},
	{"no min_health", "rule min_health", "rollout/door.go", "< d.policy.MinHealth:", "< 0:"},
	{"a manual canary that promotes itself", "rule canary", "rollout/bake.go", "if done.canary && f.ManualPromote {", "if false {"},
	{"no max_starting", "rule max_starting", "rollout/door.go", "d.tally.starting >= d.policy.MaxStarting:", "false:"},
	{"a guard that forgets", "rule guard", "guard/guard.go", "if l.Now.Sub(r.At) <= window {", "if false {"},
	{"no removal_grace", "rule removal_grace", "observe.go", "max(grace, leastGrace)", "leastGrace"},
	{"an update that need not fit", "rule claims", "fit/gates.go", "if more.IsZero() {", "if true {"},
	{"a death that wakes nobody", "differs from the|nothing woke", "route.go",
		"	if len(changes) == 0 {", "	if len(changes) == 0 || changes[0].Node.Record != nil && !changes[0].Node.Alive {"},
}

var valueMutants = []mutant{
	{"a canary that counts the nodes which an override spares", "rule canary", "want.go", "return !slices.ContainsFunc(s.trusted, knows) ||", "return knows != nil ||"},
	{"secrets with no canary", "rule values canary", "rollout/door.go", "size > 0 && d.revalued >= size", "size < 0"},
	{"a relabelling that wakes nobody", "differs from the|nothing woke", "route.go", "w.TouchRelabelled(set.Ref, change)", ""},
}

var waveMutants = []mutant{
	{"a wave that ignores the charges of another", "rule one wave", "rollout/door.go", "len(t.Charged) > d.wave.Charged", "false"},
	{"a budget of the whole set", "rule budget", "rollout/wave.go", "p.MaxUnavailable.Of(t.of(f.Wave).Up)", "t.Budget"},
	{"no order", "rule order", "rollout/wave.go", "Wave{rank: at, value: value}", "Wave{rank: byName, value: value}"},
	{"a bake that ignores failures", "rule bake", "rollout/charges.go", "if !baking || len(next.Charged) == len(ro.Charged) {", "if true {"},
}

var orderMutants = []mutant{
	{"no gate requires", "rule order", "fit/gates.go", "return o.gate(p, p.Manifest.Requires)", "return nil"},
	{"a required pod that goes at once", "rule order", "remove.go", " && !d.outlasts(s):", ":"},
	{"a required pod that wakes nobody", "differs from the|nothing woke", "route.go", "	routeOrder(state, change, w)", ""},
}

func TestTheOracleCatchesEachMutant(t *testing.T) {
	wantCaught(t, "TestRandomHistories", mutants)
	wantCaught(t, "TestRandomValues", valueMutants)
	wantCaught(t, "TestRandomWaves", waveMutants)
	wantCaught(t, "TestRandomOrders", orderMutants)
}

func wantCaught(t *testing.T, simulation string, mutants []mutant) {
	t.Helper()
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			simulate := testrig.Mutation{File: "internal/plan/" + m.file, Old: m.old, New: m.with}.Build(t, "./internal/plan", "test", "-c", "-vet=off")
			t.Logf("caught: %s", catch(t, simulate, simulation, m.caughtBy))
		})
	}
}

var failedSeed = regexp.MustCompile(`FAIL: \S*seed_(\d+)`)

// catch plays histories until one fails in the given words. A mutant can break other
// rules too, and a history ends at the first, so it goes on past those.
func catch(t *testing.T, simulate, simulation, words string) []byte {
	t.Helper()
	const histories = 2000
	wanted := regexp.MustCompile(`seed_\d+.*\n.*(` + words + `).*`)
	for first := 0; ; {
		output, _ := exec.Command(simulate, "-test.run", simulation, "-test.failfast",
			"-first-history", strconv.Itoa(first), "-histories", strconv.Itoa(histories-first)).CombinedOutput()
		if found := wanted.Find(output); found != nil {
			return found
		}
		failed := failedSeed.FindSubmatch(output)
		if failed == nil {
			t.Fatalf("no history says %q:\n%s", words, output[:min(len(output), 2000)])
		}
		seed, _ := strconv.Atoi(string(failed[1])) // they are digits
		first = seed + 1
	}
}
