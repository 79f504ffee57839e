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

const (
	boxedCommand = "sleep 1000004"
	boxedHome    = "/var/lib/dsfarm/pods/boxed"
)

// testContainer starts a container with runc, which runs out of memory. Its successor,
// from crun, is left running, with a process 1 that is deaf to TERM.
func (n node) testContainer(t *testing.T, reference string) {
	const script = `cd $POD_HOME; cat /sys/fs/cgroup/memory.max > seen; [ -e fed ] && exec ` + boxedCommand + `; ` +
		boxedCommand + `; touch fed; dd if=/dev/zero of=/dev/null bs=48M count=1 && touch survived; exit 1`
	n.run(t, "tar -xmf /root/images.tar --no-same-owner -C /var/lib/dsfarm")
	n.write(t, "/root/boxed.yaml", fmt.Sprintf(`node_selector: role=web
rollout: {min_ready: 1s}
manifest:
  id: boxed
  launchables: {main: {launchable_type: oci, image: %q, cgroup: {cpus: 0.5, memory: 32M}, command: [sh, -c, %q]}}
  status: {command: [sh, -c, 'cat /proc/self/cgroup > $POD_HOME/checked'], interval: 10s, timeout: 1m}`, reference, script))
	n.run(t, "dsfarm apply -f /root/boxed.yaml")
	pid, agent := n.wantBoxed(t), n.agentPID(t)
	n.run(t, "sed -i 's/^DSFARM_FLAGS=/&--oci-runtime crun /' /etc/dsfarm/agent.env; systemctl restart dsfarm-agent")
	n.awaitAgent(t, agent)
	n.want(t, "pgrep -xf '"+boxedCommand+"'", pid)
	n.run(t, "kill "+pid)
	n.awaitHealth(t, "boxed", "ran out of memory, with a limit of 32")
	n.wantBoxed(t)
	n.run(t, "test ! -e "+boxedHome+"/survived; readlink /var/lib/dsfarm/containers/boxed/*/runtime | grep crun")
}

// wantBoxed checks the limits of a new container, from outside and inside, and that its check runs under them.
func (n node) wantBoxed(t *testing.T) (pid string) {
	t.Helper()
	pid = n.pid(t, boxedCommand)
	n.wantLimits(t, pid, podsCgroup+"/pod-boxed/run-main/container", "50000 100000 33554432 0")
	n.run(t, "rm -f "+boxedHome+"/checked")
	n.await(t, "test -s "+boxedHome+"/checked")
	n.want(t, "cd "+boxedHome+"; cat seen checked; rm seen", "33554432\n0::/")
	return pid
}

func (n node) testContainerAfterReboot(t *testing.T) {
	pid := n.wantBoxed(t)
	n.run(t, "dsfarm delete ds/boxed")
	n.await(t, "test ! -e /proc/"+pid+"; test ! -e /sys/fs/cgroup"+podsCgroup+"/pod-boxed; test ! -e /var/lib/dsfarm/containers/boxed")
}
