package manifest

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/foreign"
)

const maxWarnings = 20

// A reader reads values by P2's lenient rules, and collects warnings.
type reader struct {
	warnings []string
	// refusal is the first fault that CheckNew reports.
	refusal  error
	newUnits bool
	signed   bool
}

func (r *reader) warn(line int, format string, args ...any) {
	switch {
	case len(r.warnings) < maxWarnings:
		r.warnings = append(r.warnings, fmt.Sprintf("line %d: ", line)+fmt.Sprintf(format, args...))
	case len(r.warnings) == maxWarnings:
		r.warnings = append(r.warnings, fmt.Sprintf("line %d: more warnings follow; fix the others to see them", line))
	}
}

// tidy keeps the last value of each repeated key, all through the tree. Its
// messages name no key, since it also walks config and env.
func (r *reader) tidy(node *yaml.Node) error {
	if tag := writtenTag(node); tag != "" && !strings.HasPrefix(tag, "!!") {
		r.warn(node.Line, "YAML reads a leading ! as a tag, not as text; put the text in quotes")
	}
	if node.Kind == yaml.MappingNode {
		var kept []*yaml.Node
		index := map[string]int{}
		for key, value := range document.Pairs(node) {
			if key.Kind != yaml.ScalarNode {
				return document.Errorf(key, "a key is a map or a list; fill in any {{template}}, or put it in quotes")
			}
			if i, repeated := index[key.Value]; repeated {
				r.warn(key.Line, "a key is repeated, so its value on line %d is ignored", kept[i].Line)
				kept[i], kept[i+1] = key, value
				continue
			}
			index[key.Value] = len(kept)
			kept = append(kept, key, value)
		}
		node.Content = kept
	}
	for _, child := range node.Content {
		if err := r.tidy(child); err != nil {
			return err
		}
	}
	return nil
}

// fields is document.Fields, except that an unknown field is only a warning.
func (r *reader) fields(node *yaml.Node, table document.Table) error {
	if node.Kind != yaml.MappingNode {
		return document.Mismatch(node, "a map of name: value")
	}
	for key, value := range document.Pairs(node) {
		switch read, known := table[key.Value]; {
		case known && !document.IsNull(value):
			if err := read(value); err != nil {
				return document.InField(key.Value, value, err)
			}
		case !known && len(r.warnings) <= maxWarnings:
			r.warn(key.Line, "%s", foreign.Names.Unknown(key.Value, table))
		}
	}
	return nil
}

func text(node *yaml.Node) (string, error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", document.Mismatch(node, "a single piece of text")
	case document.IsNull(node):
		return "", nil
	case writtenTag(node) == "!!binary":
		decoded, err := base64.StdEncoding.DecodeString(node.Value)
		if err != nil {
			return "", document.Mismatch(node, "base64 after !!binary")
		}
		return string(decoded), nil
	}
	return node.Value, nil
}

func texts(node *yaml.Node) ([]string, error) { return document.List(node, text) }

func textMap(node *yaml.Node) (map[string]string, error) {
	if node.Kind != yaml.MappingNode {
		return nil, document.Mismatch(node, "a map of NAME: value")
	}
	entries := map[string]string{}
	for key, value := range document.Pairs(node) {
		var err error
		if entries[key.Value], err = text(value); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// warnIfQuoted matters because a P2 preparer uninstalls a pod whose manifest it cannot read.
func (r *reader) warnIfQuoted(node *yaml.Node) {
	if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		r.warn(node.Line, "a P2 preparer cannot read a number, true or false in quotes; remove them")
	}
}

func (r *reader) boolean(node *yaml.Node) (bool, error) {
	r.warnIfQuoted(node)
	return document.Bool(node)
}

// number follows YAML 1.1, as P2 does: 010 is eight, and 1_000 a thousand.
func (r *reader) number(node *yaml.Node) (float64, error) {
	digits := strings.ReplaceAll(node.Value, "_", "")
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		r.warnIfQuoted(node)
		if decimal, err := strconv.ParseInt(digits, 10, 64); err == nil && decimal != n {
			r.warn(node.Line, "a leading zero makes the number octal, so it is %d; remove the zero", n)
		}
		return float64(n), nil
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, document.Mismatch(node, "a number with no unit")
	}
	r.warnIfQuoted(node)
	return f, nil
}

func (r *reader) integer(node *yaml.Node) (int, error) {
	f, err := r.number(node)
	if f != math.Trunc(f) {
		r.warn(node.Line, "the number's fraction is ignored; write a whole number")
	}
	return int(max(math.MinInt32, min(f, math.MaxInt32))), err
}
