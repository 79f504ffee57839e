//go:build containers

package pods

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestContainerOutlivesItsAgentAndKeeperAndNeedsNoRegistry(t *testing.T) {
	t.Parallel()
	root, r := newRoot(t), testrig.StartRegistry(t)
	text := oci.podWith(inImage(pushBusybox(t, r).Tagged, `cd "$POD_HOME"; echo >> starts; until [ -e go ]; do sleep 0.1; done; echo alone; `+idle))
	killAgent := startAgent(t, root, text)
	n := &node{t: t, cfg: Config{Root: root, OCIRuntime: testRuntime}}
	awaitFile(t, n.home("starts"), "\n")
	r.Stop()
	killAgent()
	var keepers []int
	testrig.Eventually(t, "one keeper", func() bool { keepers = n.keepers(); return len(keepers) == 1 })
	must(t, syscall.Kill(keepers[0], syscall.SIGKILL))
	must(t, os.WriteFile(n.home("go"), nil, 0o644))
	awaitFile(t, filepath.Join(root, "logs", string(testPod), "main.log"), "alone\n")

	n.start()
	if s := n.run(text); s.Restarts != 0 || !slices.Equal(s.PIDs, processesOf(n)) || read(n.home("starts")) != "\n" {
		t.Errorf("status %+v, processes %v, starts %q", s, processesOf(n), read(n.home("starts")))
	}
	n.reboot()
	awaitFile(t, n.home("starts"), "\n\n")
	n.removeAndWantNothingLeft(n.run(text).PIDs...)
}

func TestContainerWhoseStateIsLostIsFoundAndRemoved(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	s := n.run(oci.pod(t, `trap exit TERM; while :; do sleep 0.1; done`))
	n.stop()
	must(t, os.Remove(n.root.stateFile(testPod)))
	n.start()
	n.await("a lost pod", func(s Status) bool { return s.Cluster == UnknownCluster })
	n.removeAndWantNothingLeft(s.PIDs...)
}

// The grace period is longer than the rig waits for anything.
func TestContainerStopsWithoutWaitingForADeafProcess(t *testing.T) {
	t.Parallel()
	const slowly = `trap "sleep 2; echo done > ended; exit" %s; echo > ready; while :; do sleep 0.1; done`
	for name, c := range map[string]struct{ script, imageSignal, field, ended string }{
		"no handler":         {script: "echo > ready; " + idle},
		"ignored":            {script: `trap "" TERM; echo > ready; while :; do sleep 0.1; done`},
		"a slow handler":     {script: fmt.Sprintf(slowly, "TERM"), ended: "done\n"},
		"a shell's child":    {script: "sh -c '" + fmt.Sprintf(slowly, "TERM") + "'; " + idle, ended: "done\n"},
		"the image's signal": {script: fmt.Sprintf(slowly, "USR2"), imageSignal: "SIGUSR2", ended: "done\n"},
		"the host's pids":    {script: "setsid sleep 600 & echo > ready; " + idle, field: "    host_pid: true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t, Config{Retain: time.Hour})
			pushed := testrig.StartRegistry(t).Push("app:v1", testrig.Image{Layers: [][]byte{testrig.BusyboxLayer(t)}, Config: v1.Config{StopSignal: c.imageSignal}})
			s := n.run(oci.podWith(inImage(pushed.Pinned, `cd "$POD_HOME"; `+c.script), c.field, "termination_grace_period: 900"))
			awaitFile(t, n.home("ready"), "\n")
			n.removeAndWantNothingLeft(s.PIDs...)
			if got := read(n.home("ended")); got != c.ended {
				t.Errorf("its handler wrote %q", got)
			}
		})
	}
}

func TestContainerCheckRunsInsideAndLeavesNothingWhenItTimesOut(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	const check = `test -e /inside || exit 1; cd "$POD_HOME"; if rm hang; then setsid sleep 777 & sleep 777 & echo > hung; exec sleep 777; fi; ! cat fail`
	m := n.ensure(oci.pod(t, "touch /inside; "+idle, fmt.Sprintf("status: {command: [sh, -c, %q], timeout: 5s, failures: 1}", check)))
	s := n.awaitHealth(m, nodeinfo.Passing)
	must(t, os.WriteFile(n.home("hang"), nil, 0o644))
	awaitFile(t, n.home("hung"), "\n")
	hung := slices.DeleteFunc(processesOf(n), func(pid int) bool { return pid == s.PIDs[0] })
	if len(hung) < 3 {
		t.Fatalf("the check's processes are %v", hung)
	}
	testrig.Eventually(t, "the check's processes to end", func() bool { return !slices.ContainsFunc(hung, alive) })
	must(t, os.WriteFile(n.home("fail"), []byte("not well\n"), 0o644))
	s = n.await("the check's output", func(s Status) bool { return strings.Contains(s.Message, "not well") })
	if s.Restarts != 0 || !slices.ContainsFunc(n.history(), func(s Status) bool { return strings.Contains(s.Message, "no answer within 5s") }) {
		t.Errorf("it has restarted, or no status named the timeout: %+v", s)
	}
	n.removeAndWantNothingLeft(s.PIDs...)
}

func TestContainerPreflightThatHangsLeavesNothing(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{CommandTimeout: time.Second})
	m := n.ensure(oci.pod(t, idle, `    preflight: [sh, -c, "setsid sleep 600 & exec sleep 600"]`))
	wantContains(t, n.awaitHealth(m, nodeinfo.Critical).Message, "preflight did not end within 1s")
	n.removeAndWantNothingLeft()
}

func TestContainerUserReadsThePodsFilesSecretsAndArtifacts(t *testing.T) {
	t.Parallel()
	n, key := startNode(t, Config{}), filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(key, []byte("sesame\n"), 0o600))
	pushed := testrig.StartRegistry(t).Push("app:v1", testrig.Image{
		Layers: [][]byte{testrig.BusyboxLayer(t), testrig.Layer(t, map[string]string{"etc/passwd": "app:x:4321:4322::/app:/bin/sh\n", "app/": ""})},
		Config: v1.Config{
			User: "app", WorkingDir: "/app", Env: []string{"OWN=own"},
			Entrypoint: []string{"sh", "-c", `{ echo $(id -u) $PWD $HOME $OWN; cat "$@" "$CONFIG_PATH"; } > "$POD_HOME/seen"; echo hello > /dev/stdout; ` + idle, "sh"},
		},
	})
	program := []byte("program\n")
	n.run(oci.podWith("image: "+pushed.Pinned,
		`    args: ["${{ files.conf }}", "${{ secret_files.key }}", "${{ artifacts.tool }}", /etc/conf]`,
		`    mounts: [{source: "${{ files.conf }}", target: /etc/conf, readonly: true}]`,
		`files: {conf: "with ${{ secrets.key }}\n"}`, "secrets: {key: {file: "+key+"}}", "config: {a: b}",
		fmt.Sprintf("artifacts: {tool: {url: %s, format: file, sha256: '%x'}}", serve(t, program), sha256.Sum256(program))))
	awaitFile(t, n.home("seen"), "4321 /app /app own\nwith sesame\nsesame\nprogram\nwith sesame\na: b\n")
	awaitFile(t, n.awaitLog(testPod).Path, "hello\n")
}

func TestContainerIsConfinedByDefault(t *testing.T) {
	t.Parallel()
	n, outside := startNode(t, Config{}), t.TempDir()
	token := filepath.Join(outside, "token")
	must(t, os.WriteFile(token, []byte("sesame"), 0o644))
	tries := map[string]string{
		"read the host's file":    "grep -q sesame " + token,
		"write the host's file":   "echo >> " + token,
		"see the agent":           fmt.Sprintf("grep -q -- -test[.] /proc/%d/cmdline", os.Getpid()),
		"read the agent's state":  "ls " + n.root.path("state"),
		"replace its config":      `mv "$POD_HOME/config" "$POD_HOME/moved" && mv "$POD_HOME/moved" "$POD_HOME/config"`,
		"write a read-only mount": "touch /shown/new",
		"write its root":          "touch /new",
		"write the kernel's":      `grep " /sys " /proc/mounts | tail -n 1 | grep -q " rw"`,
		"make a namespace":        "unshare -U true",
		"gain privileges":         `grep -q "NoNewPrivs:.0" /proc/self/status`,
		"open raw sockets":        `[ $((0x$(awk '/CapEff/ { print $2 }' /proc/self/status) >> 13 & 1)) = 1 ]`,
	}
	allowed := func(round string, fields ...string) (names []string) {
		var script strings.Builder
		for name, command := range tries {
			fmt.Fprintf(&script, "if (%s); then echo %q; fi; ", command, name)
		}
		n.run(oci.podWith(oci.running(t, fmt.Sprintf(`{ %s} > "$POD_HOME/%s"; echo end >> "$POD_HOME/%[2]s"; %s`, &script, round, idle)), fields...))
		names = strings.Split(strings.TrimSuffix(awaitFile(t, n.home(round), "end\n"), "\nend\n"), "\n")
		slices.Sort(names)
		return names
	}
	got := allowed("default", fmt.Sprintf("    mounts: [{source: %s, target: /shown, readonly: true}]", outside))
	if !slices.Equal(got, []string{"write its root"}) || read(token) != "sesame" {
		t.Errorf("by default it can %q", got)
	}
	got = allowed("asked", oci.seeing(outside), "    host_pid: true", "    capabilities: [NET_RAW]", "    readonly_root: true")
	if !slices.Equal(got, []string{"open raw sockets", "read the host's file", "see the agent", "write the host's file"}) {
		t.Errorf("with more, it can %q", got)
	}
	got = allowed("privileged", "    privileged: true")
	if !slices.Equal(got, []string{"gain privileges", "make a namespace", "open raw sockets", "write its root", "write the kernel's"}) {
		t.Errorf("with privileged, it can %q", got)
	}
}

func TestContainerOfP2RunsWithItsHooksBesideAnother(t *testing.T) {
	t.Parallel()
	n, r := startNode(t, Config{Retain: time.Hour}), testrig.StartRegistry(t)
	pushed := pushBusybox(t, r)
	s := n.run(fmt.Sprintf(`id: %s
launchables:
  app:
    launchable_type: docker
    image: {name: %s/app, sha256: '%s'}
    entrypoint: [sh, -c, 'echo in $LAUNCHABLE_ID > /inside; trap "echo term >> $POD_HOME/order; exit" TERM; while :; do sleep 0.1; done']
    postStart: {exec: {command: [sh, -c, 'until [ -s /inside ]; do sleep 0.1; done; echo started $(cat /inside) >> $POD_HOME/order']}}
    preStop: {exec: {command: [sh, -c, 'echo stopping $(cat /inside) >> $POD_HOME/order']}}
  side:
    launchable_type: oci
    %s
`, testPod, r.Host, strings.TrimPrefix(pushed.Digest, "sha256:"), inImage(pushed.Pinned, idle)))
	n.removeAndWantNothingLeft(s.PIDs...)
	if got := read(n.home("order")); got != "started in app\nstopping in app\nterm\n" || len(s.PIDs) != 2 || s.Restarts != 0 {
		t.Errorf("it wrote %q, as %+v", got, s)
	}
}

func TestContainerFeatureNeedsARuntimeThatWorks(t *testing.T) {
	t.Parallel()
	for runtime, why := range map[string]string{"false": "false create: exit status 1", "/no/such": "no such file"} {
		n := startNode(t, Config{OCIRuntime: runtime})
		wantContains(t, fmt.Sprint(n.DriverFaults()), "containers cannot run", why)
		wantContains(t, n.awaitHealth(n.ensure(oci.pod(t, idle)), nodeinfo.Critical).Message, "it needs oci")
		if features := n.Features(); slices.Contains(features, nodeinfo.FeatureOCI) || slices.Contains(features, nodeinfo.FeatureDocker) {
			t.Errorf("with %s, the features are %q", runtime, features)
		}
	}
}
