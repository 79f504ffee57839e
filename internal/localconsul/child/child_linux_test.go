package child

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary play a parent that is then killed.
func TestMain(m *testing.M) {
	if os.Getenv("PLAY_PARENT") == "" {
		os.Exit(m.Run())
	}
	cmd := exec.Command("sleep", "600")
	cmd.Stdout = os.Stdout
	p, err := Start(cmd)
	if err != nil {
		panic(err)
	}
	fmt.Println(p.Pid())
	<-p.Done()
}

func TestAChildDiesWithAKilledParent(t *testing.T) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = read.Close() }()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stdout = append(os.Environ(), "PLAY_PARENT=1"), write
	parent, err := Start(cmd)
	_ = write.Close()
	if err != nil {
		t.Fatal(err)
	}
	defer parent.Kill()
	if err := read.SetReadDeadline(time.Now().Add(20 * time.Second)); err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscanln(read, &pid); err != nil {
		t.Fatal(err)
	}
	parent.Kill()
	// The pipe closes when its last writer, the child, ends.
	if _, err := io.ReadAll(read); err != nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		t.Errorf("the child outlived its parent: %v", err)
	}
}
