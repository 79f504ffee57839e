package integration

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestAMistypedLabelLosesNoData(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	db1 := f.startNode("db1", "--label", "role=db")
	const manifest = `{id: db, launchables: {main: {launchable_type: exec, command: [sh, -c, "echo row >> table; echo opened; exec sleep 600"]}}}`
	f.apply(ds("db"), quickSpec("role=db", manifest))
	db1.waitPassing("db")
	table := filepath.Join(db1.root, "pods", "db", "table")

	f.label("role=bd", "db1")
	f.waitGone("dsfarm/health/db1/db")
	if output, code := f.run("logs", "db", "--root", db1.root); code != 0 || output != "opened\n" {
		t.Errorf("logs of the removed pod exited with %d: %s", code, output)
	}
	f.label("role=db", "db1")
	db1.waitPassing("db")
	if rows := strings.Count(string(f.read(table)), "row"); rows != 2 {
		t.Errorf("the table has %d rows", rows)
	}

	f.Delete("daemon_sets/db")
	f.waitGone("dsfarm/health/db1/db")
	db1.end(syscall.SIGTERM)
	db1.start("--min-free-disk", "100%")
	testrig.Eventually(t, "a short disk to end the retention", func() bool {
		_, err := os.Stat(table)
		return os.IsNotExist(err)
	})
}
