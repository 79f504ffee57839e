package testrig

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Mutation replaces some text in one source file, for one build. The file is
// named from the repository's root, and stays as it is.
type Mutation struct {
	File, Old, New string
}

// Build runs a go command, such as build or test -c, on a package with the
// mutation in place, and returns the program.
func (m Mutation) Build(t testing.TB, pkg string, command ...string) string {
	t.Helper()
	root, dir := Root(t), t.TempDir()
	original := filepath.Join(root, m.File)
	source, err := os.ReadFile(original)
	if err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(string(source), m.Old); n != 1 {
		t.Fatalf("%s has %q %d times, not once: make the mutation match the code", m.File, m.Old, n)
	}
	changed, overlay, binary := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "mutant")
	replace, _ := json.Marshal(map[string]map[string]string{"Replace": {original: changed}}) // strings always encode
	for path, text := range map[string]string{changed: strings.Replace(string(source), m.Old, m.New, 1), overlay: string(replace)} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("go", slices.Concat(command, []string{"-buildvcs=false", "-overlay", overlay, "-o", binary, pkg})...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build the mutant: %v\n%s", err, output)
	}
	return binary
}
