package testrig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// startDir is read before any test can change directory.
var startDir, errStartDir = os.Getwd()

// Root returns the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	return must(t, "find the checkout", findRoot)
}

// Binary returns the path of the dsfarm program. It is $DSFARM_BINARY if that is
// set, and is otherwise built once a process, with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("DSFARM_BINARY"); path != "" {
		return path
	}
	return must(t, "build dsfarm", buildBinary)
}

// ConsulBinary returns the path of the consul program, fetching it if it must.
func ConsulBinary(t testing.TB) string {
	t.Helper()
	return must(t, "find Consul", FindConsul)
}

func must(t testing.TB, what string, find func() (string, error)) string {
	t.Helper()
	path, err := find()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	return path
}

func findRoot() (string, error) {
	if errStartDir != nil {
		return "", errStartDir
	}
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no go.mod in %s or above it", startDir)
}

// FindConsul is ConsulBinary for a TestMain.
var FindConsul = sync.OnceValues(func() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	return localconsul.Find(context.Background(), localconsul.FindOptions{
		Dir:         filepath.Join(root, "build", "tools"),
		ReleasesURL: os.Getenv("DSFARM_CONSUL_MIRROR"),
		Progress:    os.Stderr,
	})
})

var buildBinary = sync.OnceValues(func() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	race := hasRaceDetector()
	path := filepath.Join(root, "build", "test", "dsfarm")
	if race {
		path = filepath.Join(root, "build", "test-race", "dsfarm")
	}
	// Another test process may be running path, so it is replaced whole.
	fresh := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-buildvcs=false", "-o", fresh, "./bin/dsfarm")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", errors.Join(err, errors.New(string(output)))
	}
	return path, os.Rename(fresh, path)
})

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
