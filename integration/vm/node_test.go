//go:build vm

package vm

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

const (
	podsCgroup  = "/system.slice/dsfarm-pods.service"
	agentCgroup = "/system.slice/dsfarm-agent.service"

	consulUnit = `[Service]
ExecStart=/root/consul agent -server -bootstrap -node consul -bind 127.0.0.1 -data-dir /var/lib/consul -log-level warn -hcl 'performance { raft_multiplier = 1 } disable_update_check = true'
[Install]
WantedBy=multi-user.target
`
)

// version names a program and its units.
type version string

const (
	current  version = "current"
	released version = "released"
)

// node is a machine with Consul, a farm and an agent.
type node struct{ *machine }

// bootNode starts a machine that has swap and Consul, and can install each of
// the versions from their folders of source. It has imageArchive as /root/images.tar.
func bootNode(t *testing.T, sources map[version]string, imageArchive string) node {
	t.Helper()
	files := map[string]string{"consul": testrig.ConsulBinary(t), "images.tar": imageArchive}
	for v, source := range sources {
		files[string(v)] = testrig.BuildStatic(t, source)
		units := filepath.Join(t.TempDir(), "units.tar")
		runOnHost(t, "tar", "-cf", units, "-C", filepath.Join(source, "deploy/systemd"), ".")
		files[string(v)+".tar"] = units
	}
	n := node{boot(t, files)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.run(t, "journalctl --no-pager -n 60 -u 'dsfarm-*'; ps -eo pid,cgroup:90,args | grep dsfarm"))
		}
	})
	t.Log(n.run(t, "systemctl --version | sed -n 1p; uname -r"))
	n.write(t, "/etc/systemd/system/consul.service", consulUnit)
	n.write(t, "/etc/dsfarm/farm.yaml", "{}")
	n.write(t, "/etc/dsfarm/agent.env", "DSFARM_FLAGS=--label role=web\n")
	n.run(t, `systemctl enable --now consul
		fallocate -l 256M /swap; chmod 600 /swap; mkswap /swap; swapon /swap`)
	return n
}

// install follows docs/install.md.
func (n node) install(t *testing.T, v version) {
	t.Helper()
	n.run(t, fmt.Sprintf(`install /root/%[1]s /usr/local/bin/dsfarm
		tar -xmf /root/%[1]s.tar --no-same-owner --no-overwrite-dir -C /etc/systemd/system
		systemctl daemon-reload`, v))
}

// apply stores a daemon set whose pod runs a script under limits.
func (n node) apply(t *testing.T, pod, limits, script string) {
	t.Helper()
	n.write(t, "/root/"+pod+".yaml", fmt.Sprintf(`node_selector: role=web
rollout: {min_ready: 1s}
manifest:
  id: %s
  launchables: {main: {launchable_type: exec, cgroup: %s, command: [sh, -c, %q]}}`, pod, limits, script))
	n.run(t, "dsfarm apply -f /root/"+pod+".yaml")
}

// pid waits for exactly one process to have that command line.
func (n node) pid(t *testing.T, command string) string {
	t.Helper()
	return n.await(t, fmt.Sprintf(`test "$(pgrep -cxf %[1]q)" = 1; pgrep -xf %[1]q`, command))
}

func (n node) agentPID(t *testing.T) string {
	t.Helper()
	return n.run(t, "systemctl show --value -p MainPID dsfarm-agent")
}

// awaitAgent waits for an agent other than the old one to have taken over the pods.
func (n node) awaitAgent(t *testing.T, old string) {
	t.Helper()
	n.await(t, fmt.Sprintf(`pid=$(systemctl show --value -p MainPID dsfarm-agent)
		test "$pid" != 0; test "$pid" != %s
		ls -l /proc/$pid/fd | grep /var/lib/dsfarm/pipes/`, old))
}

// wantLimits checks a process's cgroup, and its cpu.max, memory.max and memory.swap.max.
func (n node) wantLimits(t *testing.T, pid, cgroup, limits string) {
	t.Helper()
	n.want(t, "cat /proc/"+pid+"/cgroup", "0::"+cgroup)
	n.want(t, "cd /sys/fs/cgroup"+cgroup+"; echo $(cat cpu.max memory.max memory.swap.max)", limits)
}

// awaitHealth waits for the health message of a set's pod to hold text.
func (n node) awaitHealth(t *testing.T, pod, text string) {
	t.Helper()
	n.await(t, fmt.Sprintf(`pods=$(dsfarm get pods ds/%s -o json); echo "$pods"; grep -qF %q <<<"$pods"`, pod, text))
}
