//go:build chaos

package chaos

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// mutant is dsfarm with one safeguard taken out.
type mutant struct {
	breaks check.Rule
	edit   testrig.Mutation
	// provoke is the fault that the safeguard is for.
	provoke fault
}

var mutants = []mutant{
	{
		check.Fencing,
		testrig.Mutation{File: "internal/farm/commit.go", Old: "append([]kv.Op{kv.Held(lock, c.session)}, ops...)...", New: "ops..."},
		fault{"destroyed session, writes in flight", (*world).depose},
	},
	{
		check.Guard,
		testrig.Mutation{File: "internal/plan/guard/guard.go", Old: "if l.NoNodes {\n", New: "if l.Limit.Value > 0 {\nreturn \"\"\n}\nif l.NoNodes {\n"},
		fault{"none but the operator's edits", func(*world, blow) {}},
	},
}

func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(string(m.breaks), func(t *testing.T) {
			w := newWorld(t, m.edit.Build(t, "./bin/dsfarm", "build"), *seed)
			w.begin()
			w.storm(rand.New(rand.NewPCG(*seed, 0)), slices.Repeat([]fault{m.provoke}, 100))
			found := w.transcript.found()
			i := slices.IndexFunc(found, func(v check.Violation) bool { return v.Rule == m.breaks })
			if i < 0 {
				t.Fatalf("the checker missed the mutant; it found %v", found)
			}
			t.Logf("caught: %s", found[i].Text)
		})
	}
}
