package pods

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// tarball packs shell scripts.
func tarball(t *testing.T, scripts map[string]string) []byte {
	t.Helper()
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	w := tar.NewWriter(zipper)
	for name, script := range scripts {
		script = "#!/bin/sh\n" + script + "\n"
		must(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(script))}))
		_, err := w.Write([]byte(script))
		must(t, err)
	}
	must(t, w.Close())
	must(t, zipper.Close())
	return out.Bytes()
}

func fileURL(t *testing.T, archive []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app.tar.gz")
	must(t, os.WriteFile(path, archive, 0o644))
	return "file://" + path
}

func hoist(location string, more ...string) string {
	return fmt.Sprintf("id: %s\nlaunchables:\n  app:\n    launchable_type: hoist\n    location: %q\n%s\n", testPod, location, strings.Join(more, "\n"))
}

func TestHoistLifecycle(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	steps := filepath.Join(t.TempDir(), "steps")
	version := func(v string) string {
		note := func(step string) string { return fmt.Sprintf("echo %s-%s >> %s", step, v, steps) }
		return hoist(fileURL(t, tarball(t, map[string]string{
			"bin/post-activate": `[ "$POD_HOME/app/current" -ef "$LAUNCHABLE_ROOT" ] && ` + note("activate") + "; exit 1",
			"bin/launch":        "trap '" + note("stop") + "; exit' TERM; " + note("start") + "; touch up; sleep 600 & wait",
			"bin/enable":        "until [ -e up ]; do sleep 0.02; done; " + note("enable"),
			"bin/disable":       note("disable"),
		})))
	}
	var want string
	for _, v := range []string{"1", "2", "3"} {
		n.run(version(v))
		want += strings.ReplaceAll("activate-V\nstart-V\nenable-V\ndisable-V\nstop-V\n", "V", v)
	}
	if installs, _ := os.ReadDir(n.home("app", "installs")); len(installs) != 2 {
		t.Errorf("installs: %v", installs)
	}
	if files, _ := os.ReadDir(n.home("config")); len(files) != 2 {
		t.Errorf("config files: %v", files)
	}
	wantContains(t, read(n.home("app", "last", "bin", "disable")), "disable-2")
	n.run(shell(idle))
	if _, err := os.Stat(n.home("app")); !os.IsNotExist(err) {
		t.Errorf("a dropped launchable is left: %v", err)
	}
	if got := read(steps); got != want {
		t.Errorf("steps %q, want %q", got, want)
	}
}

func TestEntryPoints(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	script := "echo $ENTRY_POINT; " + idle
	location := fileURL(t, tarball(t, map[string]string{"bin/launch/a": script, "bin/launch/b": script, "more/a": script}))
	if s := n.run(hoist(location, "    entry_points: [bin/launch, more/a]")); len(s.PIDs) != 3 {
		t.Errorf("status %+v", s)
	}
	for name, want := range map[string]string{"app__a": "bin/launch/a", "app__b": "bin/launch/b", "app__a+2": "more/a"} {
		awaitFile(t, n.root.path("logs", "test-pod", name+".log"), want)
	}
	wantContains(t, n.awaitHealth(n.ensure(hoist(location, "    entry_points: [absent]")), nodeinfo.Critical).Message, `"absent" is not in the artifact`)
}

func TestBadArtifactLeavesTheOldProcess(t *testing.T) {
	t.Parallel()
	archive := tarball(t, map[string]string{"bin/launch": idle})
	var hanging, published atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/slow":
			hanging.Store(true)
			<-r.Context().Done()
			hanging.Store(false)
		case r.URL.Path == "/late" && !published.Load():
			http.NotFound(w, r)
		default:
			_, _ = w.Write(archive)
		}
	}))
	t.Cleanup(server.Close)
	n := startNode(t, Config{})
	old := n.run(shell(idle))

	n.ensure(hoist(server.URL + "/slow"))
	testrig.Eventually(t, "the download to start", hanging.Load)
	if s := n.Pods()[0]; s.Health != nodeinfo.Passing || s.HealthRevision != old.Wanted {
		t.Errorf("during a download: %+v", s)
	}
	s := n.awaitHealth(n.ensure(hoist(server.URL+"/app", "    sha256: "+strings.Repeat("a", 64))), nodeinfo.Critical)
	wantContains(t, s.Message, "its sha256 is")
	testrig.Eventually(t, "the download to be cancelled", func() bool { return !hanging.Load() })

	late := n.ensure(hoist(server.URL+"/late?token=x", fmt.Sprintf("    sha256: %x", sha256.Sum256(archive))))
	s = n.awaitHealth(late, nodeinfo.Critical)
	wantContains(t, s.Message, "/late: the server answered 404")
	if !slices.Equal(s.PIDs, old.PIDs) || !alive(old.PIDs[0]) || s.Installed != old.Installed {
		t.Errorf("the old process is gone: %+v", s)
	}
	published.Store(true)
	n.awaitHealth(late, nodeinfo.Passing)
}

func TestHungScriptDoesNotHoldBackANewRevision(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	for _, name := range []string{"post-activate", "enable"} {
		n.ensure(hoist(fileURL(t, tarball(t, map[string]string{"bin/launch": idle, "bin/" + name: "echo $$ > $POD_HOME/" + name + "; " + idle}))))
		script := readPID(t, n.home(name))
		n.run(shell(idle))
		if alive(script) {
			t.Errorf("bin/%s still runs", name)
		}
	}
}

// A root holds installs under these names, so another name would fetch every artifact again.
func TestInstallNamesAreStable(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	archive := tarball(t, map[string]string{"bin/launch": idle})
	location, sum := fileURL(t, archive), fmt.Sprintf("%x", sha256.Sum256(archive))
	n.run(hoist(location, "    sha256: "+sum))
	name := sha256.Sum256(fmt.Appendf(nil, `"%s" "%s" %d`, location, sum, os.Geteuid()))
	if got, err := os.Readlink(n.home("app", "current")); err != nil || got != fmt.Sprintf("installs/app_%x", name[:8]) {
		t.Errorf("current is %q, %v", got, err)
	}
}

// A container's root can make such a folder.
func TestPruningFollowsNoLinkOutOfTheHome(t *testing.T) {
	t.Parallel()
	n, outside := startNode(t, Config{}), t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "file"), []byte("kept"), 0o644))
	n.run(shell("mkdir odd; touch odd/.launchable; ln -s " + outside + " odd/installs; " + idle))
	n.run(shell(idle))
	if read(filepath.Join(outside, "file")) != "kept" {
		t.Error("a file outside the home was deleted")
	}
}
