package testrig

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
)

// spyTB records a failure in place of failing the test.
type spyTB struct {
	testing.TB

	mu      sync.Mutex
	failure string
}

func (s *spyTB) Errorf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure += fmt.Sprintf(format, args...)
}

func (s *spyTB) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *spyTB) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure != ""
}

func TestProcessReportsOutputAndExitCode(t *testing.T) {
	p := StartProcess(t, exec.Command("sh", "-c", `trap 'echo bye >&2; exit 3' TERM; echo ready; while :; do sleep 0.05; done`))
	p.WaitForOutput("ready")
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 3 || p.Output() != "ready\nbye\n" {
		t.Errorf("exit code %d, output %q", code, p.Output())
	}
}

func TestCleanUpKillsAProcessAndNoticesItsRace(t *testing.T) {
	var spy *spyTB
	var p *Process
	t.Run("inner", func(t *testing.T) {
		spy = &spyTB{TB: t}
		p = StartProcess(spy, exec.Command("sh", "-c", `echo DATA "RACE"; exec sleep 600`))
		p.WaitForOutput("RACE")
	})
	if !strings.Contains(spy.failure, "data race") {
		t.Errorf("failure = %q", spy.failure)
	}
	if err := syscall.Kill(p.Pid(), 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the process outlived its test: %v", err)
	}
}

func TestEventuallyGivesUpWithTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spy, tries := &spyTB{TB: t}, 0
		var wg sync.WaitGroup
		wg.Go(func() {
			EventuallyNil(spy, "rain", func() error { tries++; return fmt.Errorf("dry on try %d", tries) })
		})
		wg.Wait()
		if want := fmt.Sprintf("rain: dry on try %d", tries); tries < 2 || !strings.HasSuffix(spy.failure, want) {
			t.Errorf("failure = %q, want it to end %q", spy.failure, want)
		}
	})
}
