package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func shell(t *testing.T, script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin", "MARK=a"}, Dir: t.TempDir()}
}

func admit(ID) error { return nil }

func TestNothingRunsUnlessAdmitted(t *testing.T) {
	c, refusal := shell(t, "touch ran"), errors.New("disk full")
	var id ID
	_, err := Start(c, nil, func(new ID) error { id = new; return refusal })
	if _, statErr := os.Stat(filepath.Join(c.Dir, "ran")); !errors.Is(err, refusal) || id.Alive() || statErr == nil {
		t.Errorf("error %v, alive %v, ran %v", err, id.Alive(), statErr == nil)
	}
}

func TestStartReportsAFailedExec(t *testing.T) {
	c := Command{Args: []string{"./absent"}, Dir: t.TempDir()}
	if _, err := Start(c, nil, admit); fmt.Sprint(err) != "./absent: no such file or directory" {
		t.Error(err)
	}
}

func TestLeaderlessGroupIsKnownByItsTraits(t *testing.T) {
	id, err := Start(shell(t, "sleep 600 & exit 7"), nil, admit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = id.Stop(context.Background(), 0) })
	if err := id.Wait(t.Context()); err != nil || id.Alive() {
		t.Fatalf("a zombie is alive: %v", err)
	}
	if exit := id.Reap(); exit.String() != "exited with status 7" {
		t.Error(exit)
	}
	if !id.OwnsGroup(Traits{Env: "MARK=a", Output: os.DevNull}) || id.OwnsGroup(Traits{Env: "MARK=b", Output: "/other"}) {
		t.Error("the group is mistaken")
	}
	if err := id.Stop(t.Context(), 0); err != nil || id.OwnsGroup(Traits{Output: os.DevNull}) {
		t.Errorf("the group is left: %v", err)
	}
}

type cancelOnWrite struct {
	bytes  bytes.Buffer
	cancel func()
}

func (w *cancelOnWrite) Write(p []byte) (int, error) {
	defer w.cancel()
	return w.bytes.Write(p)
}

func TestRunKillsItsGroupWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	output := cancelOnWrite{cancel: cancel}
	start := func(pipe *os.File) (ID, error) {
		return Start(shell(t, "sleep 600 & echo $!; wait"), pipe, func(ID) error { return nil })
	}
	if _, err := Run(ctx, &output, start); !errors.Is(err, context.Canceled) {
		t.Errorf("error %v", err)
	}
	var pid int
	if _, err := fmt.Sscan(strings.TrimSpace(output.bytes.String()), &pid); err != nil {
		t.Fatal(err)
	}
	if child, err := Identify(pid); err == nil {
		limited, cancel := context.WithTimeout(t.Context(), 100*pollEvery)
		defer cancel()
		if err := child.Wait(limited); err != nil {
			t.Errorf("the child is left: %v", err)
		}
	}
}

func TestAProgramHearsTheSignalsThatNohupHasTheAgentIgnore(t *testing.T) {
	signal.Ignore(syscall.SIGHUP)
	t.Cleanup(func() { signal.Reset(syscall.SIGHUP) })
	id, err := Start(shell(t, `trap "exit 7" HUP; kill -HUP $$`), nil, admit)
	if err != nil {
		t.Fatal(err)
	}
	if err := id.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if exit := id.Reap(); exit.String() != "exited with status 7" {
		t.Error(exit)
	}
}

// A privileged container can enter the host's mount namespace, which is where this one starts.
func TestHousematesAreNeverStrangers(t *testing.T) {
	c := shell(t, "sleep 600 & wait")
	c.Mark = NewMark(c.Dir, "main")
	id, err := Start(c, nil, admit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = id.Stop(context.Background(), 0) })
	var found []ID
	testrig.Eventually(t, "its child", func() bool { found = id.Housemates(); return len(found) > 0 })
	if len(found) != 1 || found[0].Parent() != id {
		t.Errorf("it has %d housemates, and one child", len(found))
	}
}
