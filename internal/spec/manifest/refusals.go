package manifest

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxExecString is the longest argument, or NAME=value, that Linux passes to a
// program where pages are 4 KiB.
const maxExecString = 128<<10 - 1

var uuidForm = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// IsUUID reports whether id has the form that P2 keeps for the keys of its UUID pods.
func IsUUID(id types.PodID) bool { return uuidForm.MatchString(string(id)) }

// CheckNew says why a manifest must not be stored, if so. It refuses more than
// Parse does, which must go on reading whatever a set or an agent already holds.
func CheckNew(text string) error {
	m, err := Parse([]byte(text))
	if err != nil {
		return err
	}
	return m.Refusal
}

// refuse notes a fault that is an error for CheckNew, and a warning for Parse.
func (r *reader) refuse(node *yaml.Node, field string, why error) {
	err := fmt.Errorf("%s: %w", field, why)
	r.warn(node.Line, "%v", err)
	if r.refusal == nil {
		r.refusal = err
	}
}

// refuseField is refuse for an error that may have a place within the field.
func (r *reader) refuseField(node *yaml.Node, field string, why error) {
	if placed, ok := errors.AsType[*document.Error](document.InField(field, node, why)); ok {
		node, field, why = &yaml.Node{Line: placed.Line}, placed.Field, placed.Err
	}
	r.refuse(node, field, why)
}

// newField reads a field that an earlier release took for an unknown one, and
// so accepted with any value. A malformed one is ignored.
func newField[T any](r *reader, field string, dst *T, read func(*yaml.Node) (T, error)) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		value, err := read(node)
		if err == nil {
			*dst = value
		} else {
			r.refuseField(node, field, err)
		}
		return nil
	}
}

func (r *reader) podID(node *yaml.Node) (types.PodID, error) {
	name, err := text(node)
	if err != nil {
		return "", err
	}
	id := types.PodID(name)
	if IsUUID(id) {
		r.refuse(node, "id", errors.New("no agent runs a pod whose id is a UUID, as P2 keeps those for itself; put a word before it"))
	}
	return id, types.CheckName(id)
}

// checkArguments refuses a command that the kernel would.
func (r *reader) checkArguments(node *yaml.Node, field string, args []string) {
	for i, arg := range args {
		switch {
		case len(arg) > maxExecString:
			r.refuse(node, field, fmt.Errorf("item %d is %d bytes, and Linux starts no program with one over %d; move the text into config", i+1, len(arg), maxExecString))
		case strings.Contains(arg, "\x00"):
			r.refuse(node, field, fmt.Errorf("item %d holds a NUL, which no program can be given; remove it", i+1))
		}
	}
}

// checkEnv refuses an environment that the kernel would.
func (r *reader) checkEnv(node *yaml.Node, field string, env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if size := len(name) + len("=") + len(env[name]); size > maxExecString {
			r.refuse(node, field, fmt.Errorf("%s is %d bytes with its name, and Linux starts no program with one over %d; move the value into config",
				document.QuoteName(name), size, maxExecString))
		}
	}
}
