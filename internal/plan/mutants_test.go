//go:build mutants

package plan_test

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// mutants are planners with one rule taken out, and the words with which the
// simulation must fail on each.
var mutants = []struct {
	name, caughtBy  string
	file, old, with string
}{
	{"a rollback that excuses every pod", "rule budget", "update.go",
		"case r.unreported || s.turn == turnReached:", "case r.unreported || s.turn == turnReached || ro.Promoted && r.spec.Rollout.Canary == 0:"},
	{"a silent node that frees its budget", "rule budget", "census.go",
		"case s.charged || !s.down && !r.isExcused(s):", "case !s.down && !r.isExcused(s):"},
	{"no pause", "rule pause", "update.go", "case r.spec.Rollout.Paused:", "case false:"},
	{"no min_health", "rule min_health", "update.go", "< r.spec.MinHealth:", "< 0:"},
	{"a manual canary that promotes itself", "rule canary", "rollout.go", "if r.spec.Rollout.ManualPromote {", "if false {"},
	{"no max_starting", "rule max_starting", "ownership.go", "r.census.starting >= limit:", "false:"},
	{"no guard", "rule guard", "removal.go", "if pending+recent <= limit {", "if pending <= limit {"},
	{"no removal_grace", "rule removal_grace", "removal.go", "max(r.spec.RemovalGrace, removalSettle)", "removalSettle"},
	{"an update that need not fit", "rule claims", "update.go", "if more.IsZero() {", "if true {"},
	{"a death that wakes nobody", "differs from the thorough|nothing woke", "route.go",
		"	if len(changes) == 0 {", "	if len(changes) == 0 || changes[0].Liveness {"},
}

func TestTheOracleCatchesEachMutant(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			simulate := testrig.Mutation{File: "internal/plan/" + m.file, Old: m.old, New: m.with}.Build(t, "./internal/plan", "test", "-c", "-vet=off")
			output, _ := exec.Command(simulate, "-test.run", "TestRandomHistories", "-test.failfast", "-histories", "2000").CombinedOutput()
			found := regexp.MustCompile(`seed_\d+.*\n.*(` + m.caughtBy + `).*`).Find(output)
			if found == nil {
				t.Fatalf("the simulation does not say %q:\n%s", m.caughtBy, output[:min(len(output), 2000)])
			}
			t.Logf("caught: %s", found)
		})
	}
}
