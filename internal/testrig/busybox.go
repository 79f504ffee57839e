package testrig

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

var busybox struct {
	sync.Mutex
	layer []byte
}

// BusyboxLayer returns a layer with the static busybox on PATH, and its commands in /bin.
func BusyboxLayer(t testing.TB) []byte {
	t.Helper()
	busybox.Lock()
	defer busybox.Unlock()
	if busybox.layer == nil {
		path, err := exec.LookPath("busybox")
		check(t, err)
		program, err := os.ReadFile(path)
		check(t, err)
		files := map[string]string{"bin/": ""}
		for command := range strings.FieldsSeq(runTool(t, path, "--list")) {
			files["bin/"+command] = "-> busybox"
		}
		files["bin/busybox"] = string(program)
		busybox.layer = Layer(t, files)
	}
	return busybox.layer
}
