package pods

import (
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestARestartThatTheAgentLeavesHalfDoneHappensOnce(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	n.run(shell(`trap 'echo stopping >> $HOME/life; until [ -e $HOME/go ]; do sleep 0.05; done; exit' TERM; echo start >> $HOME/starts; while :; do sleep 600 & wait; done`))
	must(t, n.Restart(testPod, "order"))
	awaitFile(t, n.home("life"), "stopping")
	n.stop()
	must(t, os.WriteFile(n.home("go"), nil, 0o644))
	n.start()
	n.await("the restart", func(s Status) bool { return s.Restarted == "order" && s.Health == nodeinfo.Passing })

	must(t, n.Restart(testPod, "order"))
	if s, starts := n.Pods()[0], read(n.home("starts")); s.Restarted != "order" || s.Restarts != 0 || starts != "start\nstart\n" {
		t.Errorf("the pod is %+v, after %q", s, starts)
	}
}

func TestASuspendedPodStartsAgainWithTheSecretsThatItHad(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, firstKey)
	before := n.run(source.reloadable(""))
	n.Suspend([]nodeinfo.Suspension{{Until: time.Now().Add(time.Hour)}})
	n.await("the stop", func(s Status) bool { return s.Suspended && s.Message == nodeinfo.AllStopped })
	if alive(before.PIDs[0]) {
		t.Error("the process runs on")
	}
	must(t, os.Remove(n.home("loaded")))
	source.set(secondKey)
	n.Suspend(nil)
	awaitFile(t, n.home("loaded"), firstKey)
	n.awaitAsk("")
}

func TestARestartDoesNotWaitForTheDownloadOfAnUpdate(t *testing.T) {
	t.Parallel()
	var asked atomic.Bool
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		<-r.Context().Done()
	}))
	t.Cleanup(stalled.Close)
	n := startNode(t, Config{})
	n.run(shell("echo start >> $HOME/starts; " + idle))
	n.ensure(withArtifact("url: " + stalled.URL))
	testrig.Eventually(t, "the download", asked.Load)
	must(t, n.Restart(testPod, "order"))
	awaitFile(t, n.home("starts"), "start\nstart\n")
}
