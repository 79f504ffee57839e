package integration

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// The agent starts under umask 077, in a root that only its own user can enter.
func TestAgentRunsArtifactsAsAnotherUserAndAfterAReboot(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	program := []byte("#!/bin/sh\necho \"$(cat \"$1\" \"$CONFIG_PATH\") $(id -u):$(id -g) $(umask)\" | tr -d '\\n' > seen\nexec sleep 600\n")
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	f.must(errors.Join(w.AddFS(fstest.MapFS{
		"data-1":             {Mode: fs.ModeDir | 0o755},
		"data-1/private":     {Mode: fs.ModeDir | 0o700},
		"data-1/private/key": {Mode: 0o600, Data: []byte("unpacked ")},
	}), w.Close()))
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"tool-" + runtime.GOARCH: {Data: program}, "data-1.zip": {Data: archive.Bytes()}}))
	defer server.Close()

	user := "54321:54322"
	if os.Geteuid() != 0 {
		user = fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())
	}
	f.program = f.file(fmt.Sprintf("#!/bin/sh\numask 077\nexec '%s' \"$@\"\n", testrig.Binary(t)))
	n := f.newNode("a")
	f.must(errors.Join(os.Chmod(f.program, 0o700), os.Chmod(n.root, 0o700), os.Chmod(filepath.Dir(n.root), 0o755)))
	n.start()
	n.waitAlive()
	f.Put("intent/a/tool", fmt.Sprintf(`
id: tool
run_as: %q
config: {version: 1}
artifacts:
  tool: {url: "%s/tool-${{ node.arch }}", format: file, sha256: {%s: %x}}
  data: {url: "%[2]s/data-${{ config.version }}.zip", strip_components: 1}
launchables:
  main: {launchable_type: exec, command: ["${{ artifacts.tool }}", "${{ artifacts.data }}/private/key"]}
`, user, server.URL, runtime.GOARCH, sha256.Sum256(program)))
	seen := filepath.Join(n.root, "pods", "tool", "seen")
	waitSeen := func() {
		t.Helper()
		testrig.EventuallyNil(t, "the pod to read its artifact", func() error {
			if got, _ := os.ReadFile(seen); string(got) != "unpacked version: 1 "+user+" 0022" {
				return fmt.Errorf("it has seen %q", got)
			}
			return nil
		})
	}
	n.waitPassing("tool")
	waitSeen()

	n.end(syscall.SIGKILL)
	n.stopPods()
	server.Close()
	f.proxy.Set(testrig.Cut())
	f.must(errors.Join(os.Remove(seen), os.Chmod(n.root, 0o700)))
	n.start()
	waitSeen()
}
