package integration

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// demo is a running `dsfarm dev`, with a temporary folder of its own.
type demo struct {
	*testrig.Process
	t   *testing.T
	tmp string
}

func startDemo(t *testing.T, args ...string) *demo {
	t.Helper()
	d := &demo{t: t, tmp: t.TempDir()}
	base := []string{"dev", "--consul-binary", testrig.ConsulBinary(t), "--consul-port", "0", "--listen", "127.0.0.1:0"}
	cmd := exec.Command(testrig.Binary(t), append(base, args...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+d.tmp)
	d.Process = testrig.StartProcess(t, cmd)
	// Killing it, as a failed test would, leaves its pods running.
	t.Cleanup(func() {
		select {
		case <-d.Done():
		default:
			d.Signal(syscall.SIGTERM)
			d.Wait()
		}
	})
	return d
}

// paste runs the guide's export lines and then a command, as in a second terminal.
func (d *demo) paste(command string) (string, error) {
	export := strings.Join(regexp.MustCompile(`(?m)^  export .*$`).FindAllString(d.Output(), -1), "\n")
	if export == "" {
		d.t.Fatal("the guide has no export line")
	}
	cmd := exec.Command("sh", "-ec", export+"\n"+command)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// waitPaste repeats a command until it succeeds and prints some text.
func (d *demo) waitPaste(command, text string) (output string) {
	d.t.Helper()
	testrig.EventuallyNil(d.t, fmt.Sprintf("%s to print %q", command, text), func() (err error) {
		output, err = d.paste(command)
		if err != nil || !strings.Contains(output, text) {
			return fmt.Errorf("it gives %v: %s", fmt.Sprint(err), output)
		}
		return nil
	})
	return output
}

// processes returns every process whose command line or working folder names
// the demo's folder.
func (d *demo) processes() (found []string) {
	all, err := process.Processes()
	if err != nil {
		d.t.Fatal(err)
	}
	for _, p := range all {
		// Each of these fails for a process that has just ended.
		line, _ := p.Cmdline()
		cwd, _ := p.Cwd()
		if strings.Contains(line+cwd, d.tmp) && processRuns(int(p.Pid)) {
			found = append(found, fmt.Sprint(p.Pid, " ", line))
		}
	}
	return found
}

func (d *demo) wantNothingLeft() {
	d.t.Helper()
	if files, err := filepath.Glob(filepath.Join(d.tmp, "*")); err != nil || len(files) > 0 {
		d.t.Errorf("the demo left %v, %v", files, err)
	}
	if left := d.processes(); len(left) > 0 {
		d.t.Errorf("the demo left the processes %q", left)
	}
}

func TestTheDemosGuideWorksAndCtrlCLeavesNothing(t *testing.T) {
	t.Parallel()
	d := startDemo(t)
	const last = "consul kv delete daemon_sets/audit"
	d.WaitForOutput(last)
	d.waitPaste("consul kv get dsfarm/status/daemon_sets/monitor", `"available": 5`)
	d.waitPaste("consul kv get dsfarm/status/daemon_sets/logs", `"available": 4`)

	commands := regexp.MustCompile(`(?m)^  (?:consul|ps|kill) .*$`).FindAllString(d.Output(), -1)
	var shown string
	for _, command := range commands {
		if strings.Contains(command, last) {
			d.WaitForOutput("ALERT: ds/audit and ds/logs")
			d.waitPaste("consul kv get dsfarm/status/daemon_sets/audit", `"state": "contended"`)
		}
		shown += d.waitPaste(command, "")
	}
	wantText(t, shown, "node_selector", "shipping logs")
	d.waitPaste("consul kv get dsfarm/health/web1/logship", `"Restarts":1`)
	d.waitPaste("consul kv get dsfarm/health/spare1/logship", `"passing"`)
	d.WaitForOutput("RESOLVED: ds/audit and ds/logs")
	if running := strings.Join(d.processes(), "\n"); strings.Count(running, "shipping logs") < 5 {
		t.Errorf("five log shippers should run, but there are:\n%s", running)
	}

	d.Signal(syscall.SIGINT)
	if code := d.Wait(); code != 0 {
		t.Errorf("Ctrl-C gave exit code %d", code)
	}
	d.wantNothingLeft()
}

func TestClosingTheDemosTerminalLeavesNothing(t *testing.T) {
	t.Parallel()
	d := startDemo(t)
	testrig.Eventually(t, "a first daemon", func() bool { return strings.Contains(strings.Join(d.processes(), "\n"), "shipping logs") })
	d.Signal(syscall.SIGHUP)
	d.Wait()
	d.wantNothingLeft()
}

func TestTheDemoNamesTheFlagForATakenPort(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	for flag, value := range map[string]string{"--consul-port": port, "--listen": taken.Addr().String()} {
		d := startDemo(t, flag, value)
		if code := d.Wait(); code != 1 {
			t.Errorf("%s: exit code %d", flag, code)
		}
		wantText(t, d.Output(), port, flag)
		d.wantNothingLeft()
	}
}
