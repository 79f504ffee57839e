package proc

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// The methods here give a zero value for what cannot be read.

// Parent returns the process's parent.
func (id ID) Parent() ID {
	s, exists := id.stat()
	if parent, err := Identify(s.parent); exists && err == nil {
		return parent
	}
	return ID{}
}

// Housemates returns the other processes of the container that id is in. They share its
// mount namespace, and its mark too, since a privileged container can enter the host's.
func (id ID) Housemates() []ID {
	namespace, mark, keeper := id.mountNamespace(), id.Mark(), id.Parent()
	if namespace == "" || mark == 0 {
		return nil
	}
	return Search(func(other ID) bool {
		return other != id && other != keeper && other.Mark() == mark && other.mountNamespace() == namespace
	})
}

func (id ID) mountNamespace() string {
	name, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", id.PID))
	return name
}

// Handles reports whether the process has a handler for sig, blocks it so as to read it, or waits for signals.
func (id ID) Handles(sig syscall.Signal) bool {
	// An init such as tini blocks nothing while it waits.
	if asleepIn, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", id.PID)); strings.Contains(string(asleepIn), "sigtimedwait") {
		return true
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", id.PID))
	for line := range strings.Lines(string(status)) {
		var name string
		var mask uint64
		if _, err := fmt.Sscanf(line, "%s %x", &name, &mask); err == nil && (name == "SigCgt:" || name == "SigBlk:") && mask>>(sig-1)&1 == 1 {
			return true
		}
	}
	return false
}
