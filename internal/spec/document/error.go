package document

import (
	"fmt"
	"strconv"

	"gopkg.in/yaml.v3"
)

// Error is a fault at a place in a document. It reads
// "line 7: rollout.canary: the cause; the fix".
type Error struct {
	// Line is zero when the place is not known.
	Line int
	// Field is a dotted path, or empty.
	Field string
	Err   error
}

func (e *Error) Error() string {
	text := e.Err.Error()
	if e.Field != "" {
		text = e.Field + ": " + text
	}
	if e.Line > 0 {
		text = "line " + strconv.Itoa(e.Line) + ": " + text
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an Error at node's line.
func Errorf(node *yaml.Node, format string, args ...any) error {
	return &Error{Line: node.Line, Err: fmt.Errorf(format, args...)}
}

// InField puts field at the front of err's path. An error that has no place
// yet gets node's line. A nil error stays nil.
func InField(field string, node *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	inner, ok := err.(*Error) //nolint:errorlint // A wrapped Error is about another document, and keeps its own place.
	if !ok {
		return &Error{Line: node.Line, Field: field, Err: err}
	}
	if inner.Field != "" {
		field += "." + inner.Field
	}
	return &Error{Line: inner.Line, Field: field, Err: inner.Err}
}
