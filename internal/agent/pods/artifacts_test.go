package pods

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// builds serves a new build for each request, which writes its number to the file build.
func builds(t *testing.T) (url string, served *atomic.Int64) {
	served = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(tarball(t, map[string]string{"bin/launch": fmt.Sprintf("echo %d > $POD_HOME/build; %s", served.Add(1), idle)}))
	}))
	t.Cleanup(server.Close)
	return server.URL, served
}

// withArtifact is a manifest that runs bin/launch from the artifact dist.
func withArtifact(fields string, more ...string) string {
	return fmt.Sprintf("id: %s\nartifacts: {dist: {%s}}\nlaunchables:\n  main:\n    launchable_type: exec\n    command: ['${{ artifacts.dist }}/bin/launch']\n%s\n",
		testPod, fields, strings.Join(more, "\n"))
}

func (n *node) installedArtifacts() (names []string) {
	entries, _ := os.ReadDir(n.root.artifacts(testPod))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestNoChecksumIsFetchedForEachRevision(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]func(url, more string) string{
		"hoist":     func(url, more string) string { return hoist(url, more) },
		"artifacts": func(url, more string) string { return withArtifact("url: "+url, more) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t, Config{})
			url, served := builds(t)
			n.run(text(url, "config: {v: 1}"))
			n.run(text(url, "config: {v: 2}"))
			awaitFile(t, n.home("build"), "2")
			n.run(manifest.Values{Labels: map[string]string{"az": "b"}}.Before(text(url, "config: {v: 2}")))
			if served.Load() != 2 {
				t.Errorf("%d downloads", served.Load())
			}
		})
	}
}

func TestArtifactsAreSharedAndPruned(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	archive := tarball(t, map[string]string{"bin/launch": idle})
	url, sum := fileURL(t, archive), fmt.Sprintf("%x", sha256.Sum256(archive))
	first := withArtifact(fmt.Sprintf("url: %s, sha256: {%s: %s}", url, Arch, sum))
	old := n.run(first)
	installed := n.installedArtifacts()

	for fields, want := range map[string]string{
		"url: " + url + ", sha256: {s390x: " + sum + "}":       "artifact dist: sha256 has no checksum for this node's architecture, " + string(Arch),
		"url: " + url + ", sha256: " + strings.Repeat("a", 64): "its sha256 is " + sum,
		"url: " + url + ", strip_components: 1":                "/bin/launch\": stat",
	} {
		s := n.awaitHealth(n.ensure(withArtifact(fields)), nodeinfo.Critical)
		wantContains(t, s.Message, want)
		if !slices.Equal(s.PIDs, old.PIDs) || len(n.installedArtifacts()) > 2 {
			t.Errorf("%s: %+v, with %v", fields, s, n.installedArtifacts())
		}
	}
	n.run(first)
	testrig.Eventually(t, "what never ran to go", func() bool { return slices.Equal(n.installedArtifacts(), installed) })

	must(t, os.Remove(strings.TrimPrefix(url, "file://")))
	n.run(withArtifact("url: "+url+", sha256: "+sum, "config: {v: 2}"))
	if now := n.installedArtifacts(); !slices.Equal(now, installed) {
		t.Errorf("%v became %v", installed, now)
	}
	n.run(withArtifact("url: " + fileURL(t, archive)))
	if now := n.installedArtifacts(); len(now) != 1 || slices.Equal(now, installed) {
		t.Errorf("%v became %v", installed, now)
	}
	n.remove()
	if _, err := os.Stat(n.root.artifacts(testPod)); !os.IsNotExist(err) {
		t.Errorf("a removed pod's artifacts: %v", err)
	}
}

func TestDeletedArtifactIsFetchedAgain(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	url, _ := builds(t)
	n.run(withArtifact("url: " + url))
	n.stop()
	must(t, os.RemoveAll(n.root.path("artifacts")))
	n.start()
	awaitFile(t, n.home("build"), "2")
}

func TestHoistInstallOfAnOlderAgentIsAdopted(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	url, served := builds(t)
	old := n.run(hoist(url))
	n.stop()
	// The revision was no part of the name.
	sum := sha256.Sum256(fmt.Appendf(nil, `"%s" "" %d`, url, os.Geteuid()))
	name, older := n.pods[testPod].state.Current.Installs["app"], fmt.Sprintf("app_%x", sum[:8])
	must(t, os.Rename(n.home("app", "installs", name), n.home("app", "installs", older)))
	state := n.root.stateFile(testPod)
	must(t, os.WriteFile(state, []byte(strings.ReplaceAll(read(state), name, older)), 0o600))

	n.start()
	if s := n.run(hoist(url)); !slices.Equal(s.PIDs, old.PIDs) {
		t.Errorf("it was restarted: %+v", s)
	}
	process, err := os.FindProcess(old.PIDs[0])
	must(t, err)
	must(t, process.Kill())
	n.await("a restart", func(s Status) bool { return s.Restarts == 1 && s.Health == nodeinfo.Passing })
	if served.Load() != 1 {
		t.Errorf("%d downloads", served.Load())
	}
}

func TestOnlyAnArtifactWithAChecksumAllowsAReload(t *testing.T) {
	t.Parallel()
	archive := tarball(t, map[string]string{"bin/launch": idle})
	for checksum, reloads := range map[string]bool{fmt.Sprintf(", sha256: %x", sha256.Sum256(archive)): true, "": false} {
		t.Run(fmt.Sprint(reloads), func(t *testing.T) {
			t.Parallel()
			n, fields := startNode(t, Config{}), "url: "+fileURL(t, archive)+checksum
			old := n.run(withArtifact(fields, "    reload: {signal: WINCH}", "files: {conf: a}"))
			next := n.run(withArtifact(fields, "    reload: {signal: WINCH}", "files: {conf: b}"))
			if slices.Equal(old.PIDs, next.PIDs) != reloads {
				t.Errorf("%v became %v", old.PIDs, next.PIDs)
			}
		})
	}
}
