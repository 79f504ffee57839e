package integration

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// runLogs has a farm put a daemon on one node. more is as for quickSpec.
func (f *fleet) runLogs(more ...string) (*farm, *node, *daemon) {
	f.t.Helper()
	running, web1, logs := f.startFarm(), f.startNode("web1", "--label", "role=web"), f.newDaemon("logship")
	f.apply(ds("logs"), quickSpec("role=web", logs.manifest(), more...))
	f.waitReason(ds("logs"), status.Running, 1)
	return running, web1, logs
}

func TestARestartedAgentKeepsItsPodsAndItsSession(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1, logs := f.startNode("web1"), f.newDaemon("logship")
	f.Put("intent/web1/logship", logs.manifest("status: {command: [sleep, '0.3']}"))
	web1.waitPassing("logship")
	before := f.Snapshot("")
	delete(before, "dsfarm/nodes/web1") // catchUp adds a warning to it
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		web1.end(signal)
		web1.start()
		logs.wantUndisturbed(web1)
		f.wantUntouched(before)
	}
}

// artifact returns a hoist artifact that runs the daemon.
func (d *daemon) artifact() []byte { return d.artifactWith("bin/launch") }

func (d *daemon) artifactWith(entryPoint string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	launch := "#!/bin/sh\n" + d.script() + "\n"
	headerErr := archive.WriteHeader(&tar.Header{Name: entryPoint, Mode: 0o755, Size: int64(len(launch))})
	_, err := archive.Write([]byte(launch))
	if err := errors.Join(headerErr, err, archive.Close(), zipped.Close()); err != nil {
		d.f.t.Fatal(err)
	}
	return out.Bytes()
}

func TestAnAgentKilledMidInstallKeepsTheOldProcess(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	logs := f.newDaemon("logship")
	artifact, release := logs.artifact(), make(chan struct{})
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(artifact[:len(artifact)/2])
		_ = http.NewResponseController(w).Flush()
		downloads.Add(1)
		select {
		case <-release:
			_, _ = w.Write(artifact[len(artifact)/2:])
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	web1 := f.startNode("web1")
	f.Put("intent/web1/logship", logs.manifest())
	web1.waitPassing("logship")

	next := fmt.Sprintf("{id: logship, launchables: {main: {launchable_type: hoist, location: %q}}}", server.URL+"/main_2.tar.gz")
	f.Put("intent/web1/logship", next)
	testrig.Eventually(t, "a download", func() bool { return downloads.Load() == 1 })
	web1.end(syscall.SIGKILL)
	web1.start()
	testrig.Eventually(t, "a second download", func() bool { return downloads.Load() == 2 })
	logs.wantUndisturbed(web1)
	f.waitValue("reality/web1/logship", logs.manifest())

	close(release)
	logs.waitOne(web1, 2)
	f.waitValue("reality/web1/logship", next)
}

func TestPodsOutlastAConsulOutageOfThreeTTLs(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	_, web1, logs := f.runLogs()
	f.proxy.Set(testrig.Cut())
	began := time.Now()
	testrig.Eventually(t, "the session to expire, and three TTLs to pass", func() bool {
		return web1.session() == "" && time.Since(began) > 3*consul.SessionTTL
	})
	logs.waitOne(web1, 1)
	f.proxy.Set(testrig.Pass())
	// A farm that is back first adds an event between the two.
	testrig.Eventually(t, "the node to join a second time", func() bool {
		history, _ := f.Get("dsfarm/events/node/web1/recent")
		return strings.Count(history, "joined") == 2
	})
	logs.wantUndisturbed(web1)
}

func TestAfterARebootPodsStartWithoutConsulAndHealthIsCorrectedFirst(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	web1, logs := f.startNode("web1"), f.newDaemon("logship")
	flag := f.file("healthy")
	f.Put("intent/web1/logship", logs.manifest(fmt.Sprintf("status: {command: [grep, -q, healthy, %q]}", flag)))
	web1.waitPassing("logship")

	web1.end(syscall.SIGKILL)
	if err := errors.Join(syscall.Kill(logs.waitOne(web1, 1), syscall.SIGKILL), syscall.Unlink(flag)); err != nil {
		t.Fatal(err)
	}
	f.destroySession(web1.session())
	f.proxy.Set(testrig.Cut())
	web1.start()
	logs.waitOne(web1, 2)

	// With the lock's transaction held back, all that comes before it can be seen.
	f.proxy.Set(testrig.Status(http.StatusInternalServerError).When(func(r testrig.Request) bool {
		return r.IsTxn() && bytes.Contains(r.Body, []byte(`"Verb":"lock"`))
	}))
	testrig.Eventually(t, "the stale health to be corrected", func() bool {
		health, _ := f.Get("dsfarm/health/web1/logship")
		return !strings.Contains(health, `"passing"`)
	})
	if web1.session() != "" {
		t.Error("the node is alive already")
	}
	f.proxy.Set(testrig.Pass())
	web1.waitAlive()
}

func TestPodsOutlastDeletedIntentsAndBlinkingLabels(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	running, web1, logs := f.runLogs("removal_grace: 1h")
	f.label("role=db", "web1")
	f.waitReason(ds("logs"), status.Running, 0)
	logs.wantUndisturbed(web1)
	f.label("role=web", "web1")
	f.waitReason(ds("logs"), status.Running, 1)

	running.stop()
	f.CLI("kv", "delete", "-recurse", "intent/")
	logs.wantUndisturbed(web1)
	f.startFarm()
	f.waitIntents("logship", "web1")
	logs.wantUndisturbed(web1)
}

func TestPodsOutlastAnEmptiedConsulUntilTheNewClusterIsAccepted(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	_, web1, logs := f.runLogs()
	for _, empty := range []func(){func() { f.DeleteTree("") }, func() { f.Kill(); f.Restart() }} {
		empty()
		f.waitValue("labels/node/web1", `{"role":"web"}`)
		web1.waitWarning("--accept-cluster")
		logs.wantUndisturbed(web1)
		f.apply(ds("logs"), quickSpec("role=web", logs.manifest()))
		f.waitReason(ds("logs"), status.Running, 1)
		logs.wantUndisturbed(web1)
	}

	f.DeleteTree("")
	web1.waitWarning("--accept-cluster")
	f.waitValue("dsfarm/cluster", "id")
	web1.end(syscall.SIGTERM)
	web1.start()
	logs.wantUndisturbed(web1)
	web1.end(syscall.SIGTERM)
	web1.start("--accept-cluster")
	logs.waitNone(web1)
}

func TestWithNoFarmOnlyAClearRemovalStopsAPod(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	const uuidPod = "web1/0b1e4a7c-52d3-4f6e-9a8b-0c1d2e3f4a5b"
	f.Put("intent/"+uuidPod, `{"pod_key":"x"}`)
	f.Put("reality/"+uuidPod, `{"pod_key":"x"}`)
	p2 := f.Snapshot("")
	web1, logs := f.startNode("web1"), f.newDaemon("logship")
	f.Put("intent/web1/logship", logs.manifest())
	web1.waitPassing("logship")
	f.wantUntouched(p2)
	if strings.Contains(web1.Output(), uuidPod) {
		t.Error("the agent minds P2's UUID pod")
	}

	f.proxy.Set(testrig.EmptyList())
	f.Put("labels/pod/web1/logship", "{}")
	f.Put("dsfarm/cluster", `{"format":1,"id":"first"}`)
	web1.WaitForOutput("a list left out intent/web1/logship")
	f.proxy.Set(testrig.Pass())
	f.Delete("dsfarm/cluster")
	logs.wantUndisturbed(web1)

	f.DeleteTree("")
	web1.waitWarning("--accept-cluster")
	logs.wantUndisturbed(web1)

	f.Put("intent/web1/logship", logs.manifest())
	web1.catchUp()
	f.Put("intent/web1/logship", "{id: another}")
	web1.waitWarning("intent/web1/logship is unreadable")
	f.Put("labels/pod/web1/logship", "{daemon_set")
	f.Delete("intent/web1/logship")
	web1.waitWarning("its labels are unreadable")
	logs.wantUndisturbed(web1)

	f.Put("labels/pod/web1/logship", `{"team":"logs"}`)
	logs.waitNone(web1)
}
