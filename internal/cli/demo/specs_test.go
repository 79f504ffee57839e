package demo

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheDemoRunsTheExamples(t *testing.T) {
	embedded, err := specs.ReadDir("specs")
	if err != nil || len(embedded) != len(sets) {
		t.Fatalf("there are %d specs for %d sets: %v", len(embedded), len(sets), err)
	}
	for _, set := range sets {
		name := string(set.ID) + ".yaml"
		example, err := os.ReadFile(filepath.Join("..", "..", "..", "examples", name))
		if err != nil {
			t.Fatal(err)
		}
		if copied, err := specs.ReadFile("specs/" + name); err != nil || string(copied) != string(example) {
			t.Errorf("the demo's %s differs (%v); run: cp examples/%s internal/cli/demo/specs/", name, err, name)
		}
	}
}
