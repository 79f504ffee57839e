//go:build chaos

package chaos

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/chaos/check"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// mutant is dsfarm with one safeguard taken out.
type mutant struct {
	breaks          check.Rule
	file, old, with string
	// provoke is the fault that the safeguard is for.
	provoke fault
}

var mutants = []mutant{
	{
		check.Fencing, "internal/farm/commit.go",
		"append([]kv.Op{kv.Held(lock, c.session)}, ops...)...", "ops...",
		fault{"destroyed session, writes in flight", (*world).depose},
	},
	{
		check.Guard, "internal/plan/removal.go",
		"if pending+recent <= limit {", "if limit > 0 || pending+recent <= limit {",
		fault{"none but the operator's edits", func(*world, blow) {}},
	},
}

func (m mutant) build(t *testing.T) string {
	root, dir := testrig.Root(t), t.TempDir()
	original, changed := filepath.Join(root, m.file), filepath.Join(dir, "mutant.go")
	source, err := os.ReadFile(original)
	must(t, err)
	if n := strings.Count(string(source), m.old); n != 1 {
		t.Fatalf("%s has %q %d times, not once: make the mutant match the code", m.file, m.old, n)
	}
	must(t, os.WriteFile(changed, []byte(strings.Replace(string(source), m.old, m.with, 1)), 0o600))
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "dsfarm")
	must(t, os.WriteFile(overlay, encode(map[string]map[string]string{"Replace": {original: changed}}), 0o600))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-overlay", overlay, "-o", binary, "./bin/dsfarm")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build the mutant: %v\n%s", err, output)
	}
	return binary
}

func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(string(m.breaks), func(t *testing.T) {
			w := newWorld(t, m.build(t), *seed)
			w.begin()
			w.storm(rand.New(rand.NewPCG(*seed, 0)), slices.Repeat([]fault{m.provoke}, 100))
			found := w.record.found()
			i := slices.IndexFunc(found, func(v check.Violation) bool { return v.Rule == m.breaks })
			if i < 0 {
				t.Fatalf("the checker missed the mutant; it found %v", found)
			}
			t.Logf("caught: %s", found[i].Text)
		})
	}
}
