package pods

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const (
	firstKey  = "good-Xk29fQ7pLm"
	secondKey = "good-Tz54hWc8Rb"
	badKey    = "evil-Jd83nVs1Yq"
)

// keySource is the file that the secret named key is read from.
type keySource struct {
	t    *testing.T
	path string
}

func newKeySource(t *testing.T, value string) keySource {
	s := keySource{t, filepath.Join(t.TempDir(), "key")}
	s.set(value)
	return s
}

func (s keySource) set(value string) { must(s.t, atomicfile.Write(s.path, []byte(value+"\n"))) }

// manifest runs a script that has the secret in $KEY, in the file $1, and within the file $2.
func (s keySource) manifest(script string, more ...string) string {
	return fmt.Sprintf(`id: %s
secrets: {key: {file: %q, refresh: 1s}}
files: {app.cfg: {content: "key=${{ secrets.key }};", mode: "0644"}}
launchables:
  main:
    launchable_type: exec
    env: {KEY: "${{ secrets.key }}"}
    command: [sh, -c, %q, sh, "${{ secret_files.key }}", "${{ files.app.cfg }}"]
%s
`, testPod, s.path, script, strings.Join(more, "\n"))
}

// noteKey writes down the three forms of the secret, with its own pid.
const noteKey = `echo "$$ $KEY $(cat $1 $2)" > $HOME/seen; ` + idle

func (n *node) awaitKey(key string, notPID int) (pid int) {
	n.t.Helper()
	pid = n.await("a new process", func(s Status) bool { return len(s.PIDs) == 1 && s.PIDs[0] != notPID }).PIDs[0]
	awaitFile(n.t, n.home("seen"), fmt.Sprintf("%d %s %[2]s\nkey=%[2]s;", pid, key))
	return pid
}

func (n *node) awaitAsk(not nodeinfo.Turn) nodeinfo.Turn {
	n.t.Helper()
	return n.await("a new ask", func(s Status) bool { return s.Asks != "" && s.Asks != not }).Asks
}

func withTurn(turn nodeinfo.Turn, text string) string {
	return manifest.Values{Turn: turn}.Before(text)
}

// filesHolding lists the root's files that hold a text, plain or as the store encodes it.
func (n *node) filesHolding(text string) (names []string) {
	n.t.Helper()
	encoded := base64.StdEncoding.EncodeToString([]byte(text + "\n"))
	must(n.t, filepath.WalkDir(n.cfg.Root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && (strings.Contains(read(path), text) || strings.Contains(read(path), encoded)) {
			names = append(names, strings.TrimPrefix(path, n.cfg.Root+"/"))
		}
		return folder.IgnoreAbsent(err)
	}))
	return names
}

func (n *node) wantUnpublished(values ...string) {
	n.t.Helper()
	published := fmt.Sprint(n.history(), read(filepath.Join(n.cfg.Root, "state", string(testPod)+stateSuffix)))
	for _, value := range values {
		if strings.Contains(published, value) {
			n.t.Errorf("%q is in %s", value, published)
		}
	}
}

func TestChangedSecretsWaitForTheirTurnThroughEveryRestart(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, firstKey)
	text := source.manifest(noteKey)
	n.run(text)
	pid := n.awaitKey(firstKey, 0)
	source.set(secondKey)
	turn := n.awaitAsk("")

	must(t, syscall.Kill(pid, syscall.SIGKILL))
	pid = n.awaitKey(firstKey, pid)
	n.stop()
	must(t, StopAll(context.Background(), n.cfg.Root))
	must(t, os.Remove(source.path))
	n.history()
	n.start()
	pid = n.awaitKey(firstKey, pid)
	n.await("a warning", func(s Status) bool { return strings.Contains(s.Warning, "cannot read the secret key") })
	source.set(secondKey)
	n.await("no warning", func(s Status) bool { return s.Warning == "" })
	if seen := n.history(); slices.ContainsFunc(seen, func(s Status) bool { return s.Asks != turn }) {
		t.Errorf("the turn did not stay %s: %+v", turn, seen)
	}

	if s := n.run(withTurn(turn, text)); s.Asks != "" {
		t.Errorf("it still asks: %+v", s)
	}
	n.awaitKey(secondKey, pid)
	n.wantUnpublished(firstKey, secondKey)
}

func TestAnAskFollowsTheSourceAndLeavesThePodAlone(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, firstKey)
	pids := n.run(source.manifest(idle)).PIDs
	n.history()
	source.set(secondKey)
	first := n.awaitAsk("")
	source.set(badKey)
	n.awaitAsk(first)
	source.set(firstKey)
	n.await("the ask to be withdrawn", func(s Status) bool { return s.Asks == "" })
	source.set(secondKey)
	n.awaitAsk(first)
	must(t, os.Remove(source.path))
	n.await("a warning", func(s Status) bool { return s.Warning != "" })
	for _, s := range n.history() {
		if s.Health != nodeinfo.Passing || !slices.Equal(s.PIDs, pids) {
			t.Errorf("the pod was disturbed: %+v", s)
		}
	}
}

func TestAnUnreadableSecretFailsARevisionUntilItIsThere(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, firstKey)
	pid := 0
	for _, version := range []string{"config: {v: 1}", "config: {v: 2}"} {
		must(t, os.Remove(source.path))
		s := n.awaitHealth(n.ensure(source.manifest(noteKey, version)), nodeinfo.Critical)
		wantContains(t, s.Message, "cannot read the secret key", source.path, "no such file")
		if pid != 0 && !alive(pid) {
			t.Error("the old process was stopped")
		}
		source.set(firstKey + version)
		pid = n.awaitKey(firstKey+version, pid)
	}
}

func TestAPodThatABadSecretKillsHidesItAndAsksAgain(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, firstKey)
	text := source.manifest(`case $KEY in evil*) printf 'refused %s after %s, or %.11s' "$(cat $1)" "$(cat $HOME/last)" "$KEY"; exit 1; esac; echo $KEY > $HOME/last; ` + idle)
	n.run(text)
	awaitFile(t, n.home("last"), firstKey)
	source.set(badKey + "\n  second-line")
	turn := n.awaitAsk("")
	n.ensure(withTurn(turn, text))
	restarts := -1
	for range 2 {
		s := n.await("another crash", func(s Status) bool { return s.Health == nodeinfo.Critical && s.Restarts > restarts && s.PIDs == nil })
		wantContains(t, s.Message, "refused *** | *** after ***, or ***")
		n.stop()
		restarts = n.Pods()[0].Restarts
		n.start()
	}
	source.set(firstKey)
	n.run(withTurn(n.awaitAsk(turn), text))
	n.wantUnpublished(firstKey, badKey[:9], "second-line")
}

func TestACheckThatPrintsASecretIsMasked(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, quick), newKeySource(t, firstKey)
	m := n.ensure(source.manifest(idle, `status: {command: [sh, -c, 'echo "is $(tail -c 11 $0)"; exit 1', "${{ secret_files.key }}"]}`))
	wantContains(t, n.awaitHealth(m, nodeinfo.Critical).Message, "last output: is ***")
}

func TestSecretsArePrivateAndGoWithThePod(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{Retain: DefaultRetain}), newKeySource(t, firstKey)
	n.run(source.manifest(`echo "key $KEY."; ` + idle))
	log := filepath.Join(n.cfg.Root, "logs", "test-pod", "main.log")
	output := awaitFile(t, log, "key "+firstKey+".")
	if got := SecretHider(n.cfg.Root, testPod)(output); got != "key ***.\n" {
		t.Errorf("the output shows as %q", got)
	}
	private := []string{"files/test-pod/live/app.cfg", "files/test-pod/live-secrets/key", "secrets/test-pod.json"}
	if got := slices.DeleteFunc(n.filesHolding(firstKey), func(name string) bool { return strings.HasSuffix(log, name) }); !slices.Equal(got, private) {
		t.Errorf("the secret is in %v", got)
	}
	for _, name := range private {
		if info, err := os.Stat(filepath.Join(n.cfg.Root, name)); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is %v, %v", name, info.Mode(), err)
		}
	}

	n.remove()
	if left := n.filesHolding(firstKey); left != nil || read(log) != "key ***************.\n" || read(n.home("current_manifest.yaml")) == "" {
		t.Errorf("the secret is left in %v, and the log holds %q", left, read(log))
	}
}

func TestLostSecretsLeaveTheProcessUntilTheyAreReadAgain(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, firstKey)
	n.run(source.manifest(noteKey))
	pid := n.awaitKey(firstKey, 0)
	n.stop()
	must(t, os.RemoveAll(filepath.Join(n.cfg.Root, "secrets")))
	must(t, os.Remove(source.path))
	n.start()
	n.await("a failure", func(s Status) bool { return strings.Contains(s.Message, "cannot read the secret key") })
	if !alive(pid) {
		t.Error("the process was stopped")
	}
	source.set(secondKey)
	n.awaitKey(secondKey, pid)
}

func TestLogsThatCannotBeMaskedAreNotRetained(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{Retain: time.Hour}), newKeySource(t, firstKey)
	n.run(source.manifest(noteKey))
	log := n.awaitLog(testPod)
	n.stop()
	must(t, os.RemoveAll(filepath.Join(n.cfg.Root, "secrets")))
	must(t, os.Remove(source.path))
	n.start()
	n.remove()
	if _, err := os.Stat(log.Path); !os.IsNotExist(err) {
		t.Errorf("the log is left: %v", err)
	}
}

func TestALostArtifactLeavesTheLogsToBeMasked(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{Retain: time.Hour}), newKeySource(t, firstKey)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(tarball(t, map[string]string{"data": ""}))
	}))
	defer server.Close()
	n.run(source.manifest(`echo "key $KEY."; `+idle, "artifacts: {dist: {url: "+server.URL+"}}"))
	log := n.awaitLog(testPod)
	awaitFile(t, log.Path, "key "+firstKey+".")
	n.stop()
	server.Close()
	must(t, os.RemoveAll(n.root.path("artifacts")))
	n.start()
	if err := n.CheckMaskable(testPod); err != nil {
		t.Error(err)
	}
	n.remove()
	if got := read(log.Path); got != "key ***************.\n" {
		t.Errorf("the log holds %q", got)
	}
}

func TestAStoreWithNoPodIsDeleted(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	n.stop()
	must(t, os.WriteFile(filepath.Join(n.cfg.Root, "secrets", "gone.json"), []byte(firstKey), 0o600))
	n.start()
	if left := n.filesHolding(firstKey); left != nil {
		t.Errorf("%v is left", left)
	}
}
