//go:build vm

package vm

import "testing"

// upgradeKeepingPods takes a node that runs the steady pod from the last release to the current version.
func (n node) upgradeKeepingPods(t *testing.T) {
	const plainCommand, childCommand = "sleep 1000004", "sleep 1000005"
	n.apply(t, "plain", "{}", "setsid "+childCommand+" & exec "+plainCommand)
	steady, plain, child := n.pid(t, steadyCommand), n.pid(t, plainCommand), n.pid(t, childCommand)
	oldCopier, agent := n.pid(t, "dsfarm-logs .*"), n.agentPID(t)

	n.install(t, current)
	// Starting a unit that runs starts what it wants, and must not take the old agent's cgroups.
	n.run(t, "systemctl start dsfarm-agent dsfarm-move-pods")
	n.wantLimits(t, steady, agentCgroup+steadyLeaf, "50000 100000 67108864 max")

	// The second restart finds nothing to move.
	for range 2 {
		n.run(t, "systemctl restart dsfarm-farm dsfarm-agent")
		n.awaitAgent(t, agent)
		agent = n.agentPID(t)
		n.want(t, "systemctl show --value -p ActiveState dsfarm-move-pods", "inactive")
		n.want(t, "cat /proc/"+agent+"/cgroup", "0::"+agentCgroup)
		// The new agent replaces the copier of output with its own.
		n.await(t, "test ! -e /proc/"+oldCopier)
		n.await(t, `test "$(</proc/$(pgrep -xf 'dsfarm-logs .*')/cgroup)" = 0::`+podsCgroup+"/logs")
		n.wantLimits(t, steady, podsCgroup+steadyLeaf, steadyValues)
		for _, pid := range []string{plain, child} {
			n.wantLimits(t, pid, podsCgroup+"/pod-plain/run-main", "max 100000 max max")
		}
	}

	// The new agent is in charge of the pods that were moved.
	n.run(t, "dsfarm delete ds/plain")
	n.await(t, "test ! -e /proc/"+child+"; test ! -e /sys/fs/cgroup"+podsCgroup+"/pod-plain")
	n.await(t, "dsfarm wait --timeout 30s ds/steady")
	n.want(t, "pgrep -xf '"+steadyCommand+"'", steady)
}
