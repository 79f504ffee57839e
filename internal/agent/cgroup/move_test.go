package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A move that succeeds needs a kernel, and is tested in integration/vm.
func TestMoveRefusesWrongFolders(t *testing.T) {
	from := folderWith(t, "cpu memory")
	pod := filepath.Join(from, "pod-web")
	if err := os.Mkdir(pod, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ from, to, want string }{
		{t.TempDir(), from, "is not a cgroup v2 folder"},
		{from, t.TempDir(), "is not a cgroup v2 folder"},
		{from, folderWith(t, "cpu"), "the memory controller is not delegated"},
		{from, from + "/.", "are the same cgroup"},
	} {
		if err := Move(t.Context(), c.from, c.to); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("from %s to %s: %v, and not %q", c.from, c.to, err, c.want)
		}
		if _, err := os.Stat(pod); err != nil {
			t.Fatal(err)
		}
	}
}
