package testrig

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// lastRelease is the commit that fleets upgrade from.
const lastRelease = "779218c"

// LastRelease returns a folder with the source of the last release.
func LastRelease(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	runIn(t, Root(t), exec.Command("git", "archive", "--output", filepath.Join(dir, "source.tar"), lastRelease))
	runIn(t, dir, exec.Command("tar", "-xf", "source.tar"))
	return dir
}

// BuildStatic builds dsfarm from a folder of source as an archive has it, and returns its path.
func BuildStatic(t testing.TB, source string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "dsfarm")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./bin/dsfarm")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	runIn(t, source, build)
	return program
}

func runIn(t testing.TB, dir string, cmd *exec.Cmd) {
	t.Helper()
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
}
