//go:build vm

package vm

import (
	"fmt"
	"path/filepath"
	"testing"

	images "github.com/dsfarm/dsfarm/internal/agent/image"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// packImage returns the reference of an image of busybox, and an archive of a store
// that holds it. The machine has no network to pull it through.
func packImage(t *testing.T) (reference, archive string) {
	t.Helper()
	dir := t.TempDir()
	reference = testrig.StartRegistry(t).Push("box:v1", testrig.Image{Layers: [][]byte{testrig.BusyboxLayer(t)}}).Pinned
	_, err := images.New(images.Config{Dir: filepath.Join(dir, "images"), MaxBytes: 1 << 30}).Pull(t.Context(), reference)
	must(t, err)
	archive = filepath.Join(dir, "images.tar")
	runOnHost(t, "tar", "-cf", archive, "-C", dir, "images")
	return reference, archive
}

// testContainer starts a container with runc, and its successor with crun.
func (n node) testContainer(t *testing.T, reference string) {
	const (
		command = "sleep 1000004"
		home    = "/var/lib/dsfarm/pods/boxed"
		script  = `cd $POD_HOME; cat /sys/fs/cgroup/memory.max > seen; ` + command + `; dd if=/dev/zero of=/dev/null bs=48M count=1 && touch survived; exit 1`
	)
	n.run(t, "tar -xmf /root/images.tar --no-same-owner -C /var/lib/dsfarm")
	n.write(t, "/root/boxed.yaml", fmt.Sprintf(`node_selector: role=web
rollout: {min_ready: 1s}
manifest:
  id: boxed
  launchables: {main: {launchable_type: oci, image: %q, cgroup: {cpus: 0.5, memory: 32M}, command: [sh, -c, %q]}}
  status: {command: [sh, -c, 'cat /proc/self/cgroup > $POD_HOME/checked'], interval: 10s, timeout: 1m}`, reference, script))
	n.run(t, "dsfarm apply -f /root/boxed.yaml")
	wantLimited := func() (pid string) {
		pid = n.pid(t, command)
		n.wantLimits(t, pid, podsCgroup+"/pod-boxed/run-main/container", "50000 100000 33554432 0")
		n.await(t, "test -s "+home+"/checked")
		n.want(t, "cd "+home+"; cat seen checked; rm seen checked", "33554432\n0::/")
		return pid
	}
	pid, agent := wantLimited(), n.agentPID(t)
	n.run(t, "sed -i 's/^DSFARM_FLAGS=/&--oci-runtime crun /' /etc/dsfarm/agent.env; systemctl restart dsfarm-agent")
	n.awaitAgent(t, agent)
	n.want(t, "pgrep -xf '"+command+"'", pid)
	n.run(t, "kill "+pid)
	// This agent did not start it, so it has no exit status, and goes by the cgroup's count.
	n.awaitHealth(t, "boxed", "ran out of memory, with a limit of 32")
	pid = wantLimited()
	n.run(t, "test ! -e "+home+"/survived; readlink /var/lib/dsfarm/containers/boxed/*/runtime | grep crun; dsfarm delete ds/boxed")
	n.await(t, "test ! -e /proc/"+pid+"; test ! -e /sys/fs/cgroup"+podsCgroup+"/pod-boxed; test ! -e /var/lib/dsfarm/containers/boxed")
}
