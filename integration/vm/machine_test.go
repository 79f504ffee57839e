//go:build vm

package vm

import (
	"bufio"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/localconsul/child"
)

var image = flag.String("image", "", "the folder that build-image.sh wrote")

const (
	// deadline bounds every wait. The processor is emulated, and may be shared.
	deadline  = 6 * time.Minute
	pollPause = 500 * time.Millisecond

	readyLine  = "shell is ready"
	statusLine = "script ended with "
)

// machine is a running guest, with a root shell on its second serial port.
type machine struct {
	input, output *os.File
	lines         *bufio.Reader
}

// boot starts a copy of the image, with files from the host under their names in /root.
func boot(t *testing.T, files map[string]string) *machine {
	t.Helper()
	if *image == "" {
		t.Fatal("-image is required: run make test-vm")
	}
	dir := t.TempDir()
	disk, console := filepath.Join(dir, "disk.img"), filepath.Join(dir, "console.log")
	runOnHost(t, "cp", "--sparse=always", filepath.Join(*image, "disk.img"), disk)
	for name, source := range files {
		runOnHost(t, "debugfs", "-w", "-R", fmt.Sprintf("write %q /root/%s", source, name), disk)
	}

	guestInput, input, err := os.Pipe()
	must(t, err)
	output, guestOutput, err := os.Pipe()
	must(t, err)
	cmd := exec.Command("qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64", "-smp", "1", "-m", "1024",
		"-nodefaults", "-display", "none", "-nic", "none", "-kernel", filepath.Join(*image, "vmlinuz"),
		"-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 loglevel=4 mitigations=off cryptomgr.notests",
		"-drive", "file="+disk+",format=raw,if=none,id=disk,cache=unsafe", "-device", "nvme,drive=disk,serial=1",
		"-serial", "file:"+console, "-serial", "stdio")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = guestInput, guestOutput, os.Stderr
	qemu, err := child.Start(cmd)
	must(t, err)
	_, _ = guestInput.Close(), guestOutput.Close() // qemu has its own.
	t.Cleanup(func() {
		qemu.Kill()
		t.Logf("qemu used %s of processor time", (qemu.State().UserTime() + qemu.State().SystemTime()).Round(time.Second))
		_, _ = input.Close(), output.Close()
		if text, err := os.ReadFile(console); t.Failed() && err == nil {
			t.Logf("the console ends with:\n%s", text[max(0, len(text)-2000):])
		}
	})
	m := &machine{input: input, output: output, lines: bufio.NewReader(output)}
	m.readUntil(t, readyLine)
	return m
}

func (m *machine) reboot(t *testing.T) {
	t.Helper()
	m.send(t, "systemctl start --no-block reboot.target")
	m.readUntil(t, readyLine)
}

func (m *machine) send(t *testing.T, line string) {
	t.Helper()
	_, err := fmt.Fprintln(m.input, line)
	must(t, err)
}

// readUntil returns the output before a line that has marker, and what follows marker in that line.
func (m *machine) readUntil(t *testing.T, marker string) (before, after string) {
	t.Helper()
	must(t, m.output.SetReadDeadline(time.Now().Add(deadline)))
	for {
		line, err := m.lines.ReadString('\n')
		if err != nil {
			t.Fatalf("waiting for %q from the guest: %v\n%s", marker, err, before+line)
		}
		start, end, found := strings.Cut(line, marker)
		if before += start; found {
			return strings.TrimSpace(before), strings.TrimSpace(end)
		}
	}
}

// try runs a bash script, which ends at the first command that fails.
func (m *machine) try(t *testing.T, script string) (output string, ok bool) {
	t.Helper()
	encoded := base64.StdEncoding.EncodeToString([]byte(script))
	m.send(t, fmt.Sprintf(`(set -e; eval "$(base64 -d <<<%s)") </dev/null 2>&1 | cat; echo "%s${PIPESTATUS[0]}"`, encoded, statusLine))
	output, status := m.readUntil(t, statusLine)
	return output, status == "0"
}

// run returns the output of a script that must succeed.
func (m *machine) run(t *testing.T, script string) string {
	t.Helper()
	output, ok := m.try(t, script)
	if !ok {
		t.Fatalf("%s\nfailed with:\n%s", script, output)
	}
	return output
}

// await repeats a script until it succeeds, and returns its output.
func (m *machine) await(t *testing.T, script string) string {
	t.Helper()
	for end := time.Now().Add(deadline); ; time.Sleep(pollPause) {
		output, ok := m.try(t, script)
		if ok {
			return output
		}
		if time.Now().After(end) {
			t.Fatalf("%s\nstill fails after %s with:\n%s", script, deadline, output)
		}
	}
}

func (m *machine) want(t *testing.T, script, want string) {
	t.Helper()
	if got := m.run(t, script); got != want {
		t.Errorf("%s\ngives %q, and not %q", script, got, want)
	}
}

func (m *machine) write(t *testing.T, path, text string) {
	t.Helper()
	m.run(t, fmt.Sprintf("base64 -d <<<'%s' | install -D -m 644 /dev/stdin %s", base64.StdEncoding.EncodeToString([]byte(text)), path))
}

func runOnHost(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
