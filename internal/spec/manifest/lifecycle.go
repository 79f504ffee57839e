package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// Signal is a signal's name, in capitals and without SIG.
type Signal string

var signals = []Signal{"HUP", "INT", "QUIT", "ABRT", "KILL", "USR1", "USR2", "ALRM", "TERM", "WINCH"}

// Reload says how to make a running program read its files again. At most one field is set.
type Reload struct {
	Signal  Signal
	Command []string
}

// IsZero reports whether the program can only be restarted.
func (r Reload) IsZero() bool { return r.Signal == "" && r.Command == nil }

func signal(node *yaml.Node) (Signal, error) {
	name := Signal(strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(node.Value)), "SIG"))
	if !slices.Contains(signals, name) {
		return "", document.Mismatch(node, fmt.Sprintf("a signal's name, one of %v", signals))
	}
	return name, nil
}

func reload(node *yaml.Node) (r Reload, err error) {
	if node.Kind == yaml.MappingNode {
		err = document.Fields(node, document.Table{"signal": document.Into(&r.Signal, signal), "command": document.Into(&r.Command, command)})
	}
	if err == nil && (r.Signal == "") == (r.Command == nil) {
		err = errors.New("write either {signal: HUP} or {command: [PROGRAM, ARGUMENT]}")
	}
	return r, err
}

// initOrder reads the names of the launchables that run first.
func initOrder(node *yaml.Node, launchables []Launchable) ([]string, error) {
	names, err := document.Strings(node)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		if !slices.ContainsFunc(launchables, func(l Launchable) bool { return l.ID == name }) {
			return nil, fmt.Errorf("there is no launchable %s; add it under launchables", document.QuoteName(name))
		}
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("%s is listed twice; keep one", document.QuoteName(name))
		}
	}
	return names, nil
}
