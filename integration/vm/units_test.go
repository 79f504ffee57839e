//go:build vm

package vm

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// The steady pod runs through every step.
const (
	steadyCommand = "sleep 1000001"
	steadyLimits  = "{cpus: 0.5, memory: 64M}"
	steadyValues  = "50000 100000 67108864 0"
	steadyLeaf    = "/pod-steady/run-main"
)

// The steps share one machine, because booting it takes longer than most of them.
func TestUnits(t *testing.T) {
	reference, archive := packImage(t)
	n := bootNode(t, map[version]string{released: testrig.LastRelease(t), current: testrig.Root(t)}, archive)
	n.install(t, released)
	n.run(t, "echo DSFARM_NODE=chosen >>/etc/dsfarm/agent.env; systemctl enable --now dsfarm-farm dsfarm-agent")
	n.await(t, "dsfarm wait --timeout 30s node/chosen")
	n.apply(t, "steady", steadyLimits, "exec "+steadyCommand)
	n.upgradeKeepingPods(t)

	t.Run("a CPU limit bites", n.testCPULimit)
	t.Run("a memory limit bites despite swap, and is named", n.testMemoryLimit)
	t.Run("a setsid child ends with its parent", n.testEscapedChild)
	t.Run("pods outlive the agent", n.testAgentRestarts)
	t.Run("pods outlive their unit's own process", n.testPodsUnit)
	t.Run("a container has its limits, under runc and crun", func(t *testing.T) { n.testContainer(t, reference) })
	t.Run("pods return after a reboot", n.testReboot)
	t.Run("the container returns too, and is removed", n.testContainerAfterReboot)
	t.Run("a new node is named by DSFARM_NODE, or else by the host", n.testNodeName)
}

func (n node) testCPULimit(t *testing.T) {
	n.apply(t, "busy", "{cpus: 0.1}", "exec sha256sum /dev/zero")
	pid := n.pid(t, "sha256sum /dev/zero")
	// Both are in hundredths of a second.
	sample := func() (used, uptime int) {
		_, err := fmt.Sscan(n.run(t, `stat=($(</proc/`+pid+`/stat)); read -r up _ </proc/uptime; echo $((stat[13] + stat[14])) ${up/./}`), &used, &uptime)
		must(t, err)
		return used, uptime
	}
	usedBefore, start := sample()
	n.await(t, fmt.Sprintf(`read -r up _ </proc/uptime; test ${up/./} -gt %d`, start+500))
	used, end := sample()
	share := float64(used-usedBefore) / float64(end-start)
	t.Logf("it used %.3f of a core", share)
	if share < 0.03 || share > 0.15 {
		t.Error("the limit is 0.1")
	}
	n.run(t, "dsfarm delete ds/busy")
	n.await(t, "test ! -e /proc/"+pid)
}

func (n node) testMemoryLimit(t *testing.T) {
	const take48M = "dd if=/dev/zero of=/dev/null bs=48M count=1"
	// The same limit alone would only make it swap.
	n.run(t, "systemd-run --scope -p MemoryMax=32M "+take48M)
	steady, agent := n.pid(t, steadyCommand), n.agentPID(t)
	n.apply(t, "greedy", "{memory: 32M}", take48M+" && touch /run/survived; exit 1")
	n.awaitHealth(t, "greedy", "ran out of memory, with a limit of 32")
	n.run(t, "test ! -e /run/survived; dsfarm delete ds/greedy")
	if n.pid(t, steadyCommand) != steady || n.agentPID(t) != agent {
		t.Error("the kill has restarted another pod, or the agent")
	}
}

func (n node) testEscapedChild(t *testing.T) {
	const parent, child = "sleep 1000002", "sleep 1000003"
	// The child drops every trait of the pod but its cgroup.
	n.apply(t, "parent", "{}", "setsid prlimit --locks=unlimited env -i "+child+" >/dev/null 2>&1 & exec "+parent)
	firstParent, firstChild := n.pid(t, parent), n.pid(t, child)
	n.run(t, "kill -9 "+firstParent)
	n.await(t, "test ! -e /proc/"+firstChild)
	secondChild := n.pid(t, child)
	n.run(t, "dsfarm delete ds/parent")
	n.await(t, "test ! -e /proc/"+secondChild+"; test ! -e /sys/fs/cgroup"+podsCgroup+"/pod-parent")
}

func (n node) testAgentRestarts(t *testing.T) {
	pid := n.pid(t, steadyCommand)
	for _, script := range []string{
		"systemctl restart dsfarm-agent",
		"kill -9 $(systemctl show --value -p MainPID dsfarm-agent)",
		"systemctl stop dsfarm-agent; systemctl daemon-reload; systemctl start dsfarm-agent",
	} {
		agent := n.agentPID(t)
		n.run(t, script)
		n.awaitAgent(t, agent)
		n.want(t, "pgrep -xf '"+steadyCommand+"'", pid)
		n.wantLimits(t, pid, podsCgroup+steadyLeaf, steadyValues)
	}
}

func (n node) testPodsUnit(t *testing.T) {
	pid := n.pid(t, steadyCommand)
	if output, ok := n.try(t, "systemctl restart dsfarm-pods"); ok {
		t.Errorf("the pods' unit can be restarted: %s", output)
	}
	n.run(t, "kill -9 "+n.pid(t, "/bin/sleep infinity"))
	n.await(t, `test "$(systemctl show --value -p MainPID dsfarm-pods)" = 0`)
	n.want(t, "systemctl is-active dsfarm-pods; pgrep -xf '"+steadyCommand+"'", "active\n"+pid)

	// With no process left, the unit ends, and systemd makes its cgroup afresh.
	n.run(t, "systemctl stop dsfarm-agent; echo 1 >/sys/fs/cgroup"+podsCgroup+"/cgroup.kill")
	n.pid(t, "/bin/sleep infinity")
	n.run(t, "systemctl start dsfarm-agent")
	n.wantLimits(t, n.pid(t, steadyCommand), podsCgroup+steadyLeaf, steadyValues)
}

func (n node) testReboot(t *testing.T) {
	n.reboot(t)
	n.want(t, "journalctl --no-pager -b -1 | grep -e 'timed out' -e 'Stopped dsfarm-pods' | grep -o -e '.*timed out.*' -e 'Stopped dsfarm-pods'", "Stopped dsfarm-pods")
	n.wantLimits(t, n.pid(t, steadyCommand), podsCgroup+steadyLeaf, steadyValues)
	n.await(t, "systemctl is-active dsfarm-farm")
}

func (n node) testNodeName(t *testing.T) {
	// As cloud-init does, set the host name after systemd has loaded the unit.
	n.run(t, "echo late >/proc/sys/kernel/hostname")
	wantName := func(name string) {
		n.run(t, "systemctl stop dsfarm-agent; rm /var/lib/dsfarm/agent.json; systemctl start dsfarm-agent")
		if state := n.await(t, "cat /var/lib/dsfarm/agent.json"); !strings.Contains(state, strconv.Quote(name)) {
			t.Errorf("the node is not named %s: %s", name, state)
		}
	}
	wantName("chosen")
	n.run(t, "sed -i /DSFARM_NODE/d /etc/dsfarm/agent.env")
	wantName("late")
}
