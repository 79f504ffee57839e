package child

import (
	"bufio"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestAChildLeadsItsOwnGroupAndIsKilledIfItIgnoresStop(t *testing.T) {
	cmd := exec.Command("sh", "-c", "trap '' TERM; echo ready; exec sleep 600")
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	p, err := Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Kill()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if group, err := syscall.Getpgid(p.Pid()); group != p.Pid() {
		t.Errorf("process %d is in group %d (%v)", p.Pid(), group, err)
	}
	p.Stop(10 * time.Millisecond)
	if got := p.State().String(); got != "signal: killed" {
		t.Errorf("the process ended with %q", got)
	}
}
