//go:build containers

package integration

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

const nobody = 65534

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// copyProgram copies a file that anyone may then run.
func copyProgram(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	noError(t, err)
	noError(t, os.MkdirAll(filepath.Dir(to), 0o755))
	noError(t, os.WriteFile(to, content, 0o755))
}

func onPath(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	noError(t, err)
	return path
}

// exporterLayout has umoci build an image of the node exporter, and an empty one for another architecture.
func exporterLayout(t *testing.T) (layout *testrig.Layout, image string) {
	layout, exporter := testrig.NewLayout(t), onPath(t, "prometheus-node-exporter")
	layout.New("s390x", "--architecture=s390x")
	image = layout.New(runtime.GOARCH, "--config.entrypoint=/bin/exporter", "--config.user=1234")
	layout.AddBusybox(image)
	libraries, err := exec.Command("ldd", exporter).Output()
	noError(t, err)
	layout.Add(image, func(root string) {
		copyProgram(t, exporter, filepath.Join(root, "bin/exporter"))
		for _, path := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			copyProgram(t, path, filepath.Join(root, path))
		}
	})
	return layout, image
}

// containerHost is a node whose agent runs as any user, from a folder that all can read.
type containerHost struct {
	*node
	dir string
	uid uint32
}

func (f *fleet) newContainerHost(name string, uid uint32) containerHost {
	t := f.t
	h := containerHost{node: f.newNode(name), dir: t.TempDir(), uid: uid}
	noError(t, os.Chmod(filepath.Dir(h.dir), 0o755))
	noError(t, os.Chown(h.root, int(uid), int(uid)))
	copyProgram(t, testrig.Binary(t), filepath.Join(h.dir, "dsfarm"))
	copyProgram(t, onPath(t, "runc"), filepath.Join(h.dir, "runc"))
	return h
}

func (h containerHost) start() {
	cmd := exec.Command(filepath.Join(h.dir, "dsfarm"), "agent", "--node", h.name, "--root", h.root, "--min-free-disk", "0", "--min-free-inodes", "0",
		"--label", "role=web", "--address", "127.0.0.1")
	cmd.Env = append(h.f.Env(), "PATH="+h.dir, "DOCKER_CONFIG="+h.dir, "SSL_CERT_FILE="+filepath.Join(h.dir, "ca.pem"))
	cmd.Dir, cmd.SysProcAttr = h.dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: h.uid, Gid: h.uid}}
	h.Process = testrig.StartProcess(h.f.t, cmd)
}

// pidsWith lists the processes that have a text in their command lines.
func pidsWith(text string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		var pid int
		line, _ := os.ReadFile(path)
		if _, err := fmt.Sscanf(path, "/proc/%d/", &pid); err == nil && strings.Contains(string(line), text) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// waitMetrics waits until a port serves the host's metrics, and returns the one exporter that was given it.
func waitMetrics(t *testing.T, port int) (pid int) {
	t.Helper()
	testrig.EventuallyNil(t, "the exporter's metrics", func() error {
		response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/metrics", port))
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(response.Body) // A short one lacks the metric.
		pids := pidsWith(fmt.Sprintf("listen-address=127.0.0.1:%d", port))
		if !strings.Contains(string(body), "\nnode_memory_MemTotal_bytes ") || len(pids) != 1 {
			return fmt.Errorf("the exporters are %v, and the answer %.200q", pids, body)
		}
		pid = pids[0]
		return nil
	})
	return pid
}

func exporterSpec(image string, port int, fields string) string {
	return fmt.Sprintf(`node_selector: role=web
rollout: {min_ready: 100ms}
manifest:
  id: exporter
  files: {web.yml: "http_server_config: {http2: false}"}
  launchables:
    main:
      launchable_type: oci
      image: %s
      args: ["--web.listen-address=127.0.0.1:%d", --path.rootfs=/host, --collector.disable-defaults, --collector.meminfo]
      mounts: [{source: /, target: /host, readonly: true}]
      preflight: [sh, -c, 'grep -q http2 "$0"', "${{ files.web.yml }}"]
      %s
  status: {port: %[2]d, path: /, http: true, interval: 2s, command: [sh, -c, 'test -d /host/proc && ! touch "/host$POD_HOME/x"']}
  services: [{name: exporter, port: %[2]d}]
`, image, port, fields)
}

func TestContainerOfTheNodeExporter(t *testing.T) {
	t.Parallel()
	layout, image := exporterLayout(t)
	open, private := testrig.StartDockerRegistry(t), testrig.StartPrivateDockerRegistry(t)
	plain := open.Push("exporter:v1", image)
	index := private.Push("team/exporter:v2", layout.Index(), "--dest-compress-format=zstd")

	type run struct {
		h    containerHost
		port int
	}
	var runs []run
	for _, uid := range []uint32{0, nobody} {
		f := newFleet(t)
		port, reservation, err := localconsul.ReservePort()
		noError(t, err)
		t.Cleanup(func() { _ = reservation.Close() })
		h := f.newContainerHost(fmt.Sprint("user", uid), uid)
		copyProgram(t, private.CAFile, filepath.Join(h.dir, "ca.pem"))
		noError(t, os.WriteFile(filepath.Join(h.dir, "config.json"), testrig.DockerConfig(private.Host, testrig.RegistryUser, testrig.RegistryPassword), 0o644))
		f.startFarm()
		f.startNode("bare", "--label", "role=web", "--oci-runtime", "")
		h.start()
		runs = append(runs, run{h, port})
	}
	// Each step is taken by both agents before the next, since they share the registries.
	each := func(step func(f *fleet, h containerHost, port int)) {
		for _, r := range runs {
			step(r.h.f, r.h, r.port)
		}
	}
	for _, version := range []struct{ image, fields string }{{plain.Pinned, "host_pid: true"}, {index.Pinned, "readonly_root: true"}} {
		each(func(f *fleet, _ containerHost, port int) {
			f.apply(ds("exporter"), exporterSpec(version.image, port, version.fields))
		})
		each(func(f *fleet, h containerHost, port int) {
			f.waitValue("reality/"+h.name+"/exporter", version.image)
			f.waitService("exporter", fmt.Sprintf("127.0.0.1:%d passing", port))
			f.waitReason(ds("exporter"), status.Unsupported, 1)
			waitMetrics(t, port)
		})
	}
	for _, registry := range []*testrig.DockerRegistry{open, private} {
		registry.Signal(syscall.SIGKILL)
		registry.Wait()
	}

	each(func(f *fleet, h containerHost, port int) {
		pid := waitMetrics(t, port)
		info, err := os.Stat(fmt.Sprintf("/proc/%d/task", pid))
		noError(t, err)
		if uid := info.Sys().(*syscall.Stat_t).Uid; uid != cmp.Or(h.uid, 1234) {
			t.Errorf("on %s, the exporter runs as %d", h.name, uid)
		}
		h.end(syscall.SIGKILL)
		for _, helper := range pidsWith(h.root + "/containers/") {
			_ = syscall.Kill(helper, syscall.SIGKILL) // That of a check may have ended.
		}
		h.start()
		h.catchUp()
		if now := waitMetrics(t, port); now != pid {
			t.Errorf("on %s, the exporter went from pid %d to %d", h.name, pid, now)
		}
		output, _ := f.run("logs", "exporter", "--root", h.root)
		wantText(t, output, "Starting node_exporter")

		h.end(syscall.SIGKILL)
		noError(t, syscall.Kill(pid, syscall.SIGKILL))
		testrig.Eventually(t, "the exporter to die", func() bool { return !processRuns(pid) })
		h.start()
		waitMetrics(t, port)
		f.run("delete", "ds/exporter")
	})
	each(func(f *fleet, h containerHost, port int) {
		f.waitGone("reality/"+h.name+"/exporter", "dsfarm/health/"+h.name+"/exporter")
		f.waitService("exporter")
		containers, _ := filepath.Glob(filepath.Join(h.root, "containers", "*"))
		images, _ := filepath.Glob(filepath.Join(h.root, "images", "*", "*"))
		mounts, err := os.ReadFile("/proc/self/mountinfo")
		noError(t, err)
		running := slices.Concat(pidsWith(h.root+"/containers/"), pidsWith(fmt.Sprintf("listen-address=127.0.0.1:%d", port)))
		if len(containers)+len(images)+len(running) > 0 || strings.Contains(string(mounts), h.root) {
			t.Errorf("%s has %q, %q, the processes %v, or a mount", h.name, containers, images, running)
		}
	})
}
