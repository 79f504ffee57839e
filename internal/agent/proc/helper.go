package proc

import (
	"os"
	"sync"
	"syscall"
	"time"
)

// linkFD is a helper's end of its link.
const linkFD = 5

// reportWait bounds the wait for an exit that a helper is to report.
const reportWait = 10 * time.Second

// StartLinked is Start for a helper, to which it returns a connection. The helper calls Link for its end.
func StartLinked(c Command, output *os.File, admit func(ID) error) (ID, *os.File, error) {
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
		_ = syscall.SetNonblock(ends[0], true) // It fails only for a bad descriptor.
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return ID{}, nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "link"), os.NewFile(uintptr(ends[1]), "link")
	defer closeAll(theirs)
	id, err := start(c, output, admit, theirs.Fd())
	if err != nil {
		closeAll(ours)
		return ID{}, nil, err
	}
	return id, ours, nil
}

// Link returns a helper's connection to the caller of StartLinked. The helper's children do not get it.
func Link() *os.File {
	syscall.CloseOnExec(linkFD)
	_ = syscall.SetNonblock(linkFD, true) // Reading reports a bad descriptor.
	return os.NewFile(linkFD, "link")
}

// expected holds the exits that helpers are to report.
var expected = struct {
	sync.Mutex
	exits map[ID]chan Exit
}{exits: map[ID]chan Exit{}}

// ExpectExit is for a process whose parent is a helper. Reap returns the one Exit that is sent on the result.
func (id ID) ExpectExit() chan<- Exit {
	expected.Lock()
	defer expected.Unlock()
	expected.exits[id] = make(chan Exit, 1)
	return expected.exits[id]
}

func (id ID) reportedExit() (exit Exit, isExpected bool) {
	expected.Lock()
	report, isExpected := expected.exits[id]
	expected.Unlock()
	if !isExpected || id.Alive() {
		return exit, isExpected
	}
	select {
	case exit = <-report:
	case <-time.After(reportWait):
	}
	expected.Lock()
	defer expected.Unlock()
	delete(expected.exits, id)
	return exit, true
}
