package cli

import (
	"errors"
	"fmt"
)

// Exit codes. docs/cli.md promises them.
const (
	exitOK       = 0
	exitFailed   = 1
	exitUsage    = 2
	exitNotFound = 3
	exitTimedOut = 4
	// exitRefused is a change that a safety check turned down.
	exitRefused = 5
	// exitChanges is for plan --exit-code.
	exitChanges     = 6
	exitInterrupted = 130
)

// usageError is a command line that parses but makes no sense.
type usageError struct{ error }

// codedError ends the program with an exit code of its own.
type codedError struct {
	error
	code int
}

func (e codedError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func notFoundf(format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), exitNotFound}
}

func timedOutf(format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), exitTimedOut}
}

func refusedf(format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), exitRefused}
}

func exitCode(err error) int {
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	return exitFailed
}
