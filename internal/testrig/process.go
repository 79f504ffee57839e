package testrig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/localconsul/child"
)

// Process is a command that runs until it ends or the test does.
type Process struct {
	t          testing.TB
	name       string
	proc       *child.Process
	outputPath string
}

// StartProcess starts cmd, and kills it when the test ends. It captures
// whichever of Stdout and Stderr is nil, and prints that if the test fails.
// A report from the race detector there fails the test.
func StartProcess(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	// With a pipe, waiting for the process would also wait for its children.
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = output.Close() }()
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = output
	}
	// A program built with -race otherwise sleeps a second as it exits. The caller's own setting wins.
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, cmd.Environ()...)
	p := &Process{t: t, name: cmd.String(), outputPath: output.Name()}
	p.proc, err = child.Start(cmd)
	if err != nil {
		t.Fatalf("start %s: %v", p.name, err)
	}
	t.Cleanup(p.finish)
	return p
}

func (p *Process) finish() {
	p.proc.Kill()
	output := p.Output()
	if strings.Contains(output, "DATA RACE") {
		p.t.Errorf("%s reported a data race", p.name)
	}
	if p.t.Failed() {
		p.t.Logf("output of %s (pid %d, %s):\n%s", p.name, p.Pid(), p.proc.State(), output)
	}
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.proc.Pid() }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.proc.Done() }

// Signal signals the process, and fails the test if it has already ended.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.proc.Signal(sig); err != nil {
		p.t.Fatalf("send %q to %s: %v", sig, p.name, err)
	}
}

// Wait waits for the process to end, and returns its exit code, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.Done():
	case <-time.After(Deadline):
		p.t.Fatalf("waited %s for %s to end", Deadline, p.name)
	}
	return p.proc.State().ExitCode()
}

// Output returns all that has been captured so far.
func (p *Process) Output() string {
	p.t.Helper()
	output, err := os.ReadFile(p.outputPath)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(output)
}

// WaitForOutput waits until the output holds text. It fails the test at once
// if the process ends without printing it.
func (p *Process) WaitForOutput(text string) {
	p.t.Helper()
	Eventually(p.t, p.name+" to print "+text, func() bool {
		select {
		case <-p.Done():
			return true
		default:
			return strings.Contains(p.Output(), text)
		}
	})
	if !strings.Contains(p.Output(), text) {
		p.t.Fatalf("%s ended without printing %q", p.name, text)
	}
}
