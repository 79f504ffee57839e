package proc

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Self is a path to the running program that outlasts an upgrade of its file.
const Self = "/proc/self/exe"

// A new process begins as a copy of this program under the name gateName. It
// becomes the real command only when that arrives on commandFD, which Start
// sends after the process's ID is stored. If the parent dies first, the pipe
// closes and the gate exits, so no command ever runs unrecorded.
const (
	gateName  = "dsfarm-gate"
	commandFD = 3
	errorFD   = 4
)

// The gate is entered here and not from main, so that every program that can
// call Start, a test included, can also be its gate.
func init() {
	if len(os.Args) == 1 && os.Args[0] == gateName {
		fmt.Fprint(os.NewFile(errorFD, "error"), gate())
		os.Exit(127)
	}
}

// Command is a program and all that it is given.
type Command struct {
	// Path is the program. If empty, it is Args[0], looked up in Env's PATH.
	Path string
	Args []string
	Env  []string
	Dir  string
	// User is nil for the caller's own.
	User *syscall.Credential
	// Mark, unless zero, is given to a process from Start.
	Mark Mark
	// DiesWithParent is for a process that no later agent would know of.
	DiesWithParent bool
}

// Start runs c in a session of its own, with output as its standard output and
// error. The program runs only once admit has returned nil.
func Start(c Command, output *os.File, admit func(ID) error) (ID, error) {
	return start(c, output, admit)
}

// start passes on more descriptors, as those that follow errorFD.
func start(c Command, output *os.File, admit func(ID) error, more ...uintptr) (ID, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return ID{}, err
	}
	defer func() { _ = null.Close() }()
	if output == nil {
		output = null
	}
	commandR, commandW, err := os.Pipe()
	if err != nil {
		return ID{}, err
	}
	defer closeAll(commandR, commandW)
	errorR, errorW, err := os.Pipe()
	if err != nil {
		return ID{}, err
	}
	defer closeAll(errorR, errorW)

	pid, err := syscall.ForkExec(Self, []string{gateName}, &syscall.ProcAttr{
		Files: append([]uintptr{null.Fd(), output.Fd(), output.Fd(), commandFD: commandR.Fd(), errorFD: errorW.Fd()}, more...),
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return ID{}, fmt.Errorf("start a process: %w", err)
	}
	closeAll(commandR, errorW)

	id, err := Identify(pid)
	if err == nil {
		err = admit(id)
	}
	if err == nil {
		err = gob.NewEncoder(commandW).Encode(c)
	}
	closeAll(commandW)
	// A successful exec closes the pipe with nothing written.
	if why, _ := io.ReadAll(errorR); err == nil && len(why) > 0 {
		err = errors.New(string(why))
	}
	if err != nil {
		_, _ = syscall.Wait4(pid, nil, 0, nil) // The gate's status adds nothing to err.
		return ID{}, err
	}
	return id, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // Pipes hold nothing unwritten, and may be closed already.
	}
}

// gate returns only if the command cannot be run.
func gate() error {
	syscall.CloseOnExec(commandFD)
	syscall.CloseOnExec(errorFD)
	var c Command
	if err := gob.NewDecoder(os.NewFile(commandFD, "command")).Decode(&c); err != nil {
		return err
	}
	// Before the change of user, who need not be able to reach the folder from /.
	if err := os.Chdir(c.Dir); err != nil {
		return err
	}
	if c.Mark != 0 {
		setMark(c.Mark)
	}
	if u := c.User; u != nil {
		groups := make([]int, len(u.Groups))
		for i, g := range u.Groups {
			groups[i] = int(g)
		}
		if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(u.Gid)), syscall.Setuid(int(u.Uid))); err != nil {
			return fmt.Errorf("become user %d: %w", u.Uid, err)
		}
	}
	// After the change of user, which would undo it.
	if c.DiesWithParent {
		dieWithParent()
	}
	hearIgnoredSignals()
	path, err := c.Program()
	if err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", path, syscall.Exec(path, c.Args, c.Env))
}

// Program returns the path to execute.
func (c Command) Program() (string, error) {
	name := c.Args[0]
	if c.Path != "" {
		return c.Path, nil
	}
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, entry := range c.Env {
		if list, ok := strings.CutPrefix(entry, "PATH="); ok {
			for _, dir := range filepath.SplitList(list) {
				if !filepath.IsAbs(dir) {
					dir = filepath.Join(c.Dir, dir)
				}
				if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
					return path, nil
				}
			}
		}
	}
	return "", fmt.Errorf("%q is not in the pod's PATH; install it, or give its whole path", name)
}
