package document

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

// IsNull reports whether node is null, ~ or nothing at all.
func IsNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Mismatch returns an error saying that node should have been want.
func Mismatch(node *yaml.Node, want string) error {
	switch {
	case node.Kind == yaml.MappingNode:
		return Errorf(node, "found a map; write %s", want)
	case node.Kind == yaml.SequenceNode:
		return Errorf(node, "found a list; write %s", want)
	case IsNull(node):
		return Errorf(node, "found no value; write %s", want)
	}
	return Errorf(node, "cannot read the value; write %s", want)
}

// String returns a scalar as it was typed, so 07 is "07". Null is an error.
func String(node *yaml.Node) (string, error) {
	if node.Kind != yaml.ScalarNode || IsNull(node) {
		return "", Mismatch(node, "a single piece of text")
	}
	// An unquoted !gpu is a tag on an empty string.
	if !strings.HasPrefix(node.ShortTag(), "!!") {
		return "", Errorf(node, "YAML reads a leading ! as a tag; put the text in quotes")
	}
	return node.Value, nil
}

// Bool reads true or false, and YAML 1.1's yes, no, on and off, in any case.
func Bool(node *yaml.Node) (bool, error) {
	switch strings.ToLower(node.Value) {
	case "true", "yes", "y", "on":
		return true, nil
	case "false", "no", "n", "off":
		return false, nil
	}
	return false, Mismatch(node, "true or false")
}

var (
	decimal      = regexp.MustCompile(`^[-+]?\d+(\.\d{1,2})?$|^[-+]?\d(\.\d+)?[eE][-+]?\d+$`)
	mightBeOctal = regexp.MustCompile(`^[-+]?0+[1-9]\d+$`)
)

// Int64 reads a whole number, quoted or not. JSON writers' 3.0 and 6e+11 are
// whole; 010 and 1.000 each have two readings, and are errors.
func Int64(node *yaml.Node) (int64, error) {
	text := strings.TrimSpace(node.Value)
	if mightBeOctal.MatchString(text) {
		return 0, Errorf(node, "a leading zero may mean octal; remove it")
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && decimal.MatchString(text) && f == math.Trunc(f) {
		if math.Abs(f) > 1<<53 {
			return 0, Errorf(node, "the number is too large")
		}
		return int64(f), nil
	}
	return 0, Mismatch(node, "a whole number")
}

// Int is Int64 for numbers that fit in 32 bits.
func Int(node *yaml.Node) (int, error) {
	n, err := Int64(node)
	if n < math.MinInt32 || n > math.MaxInt32 {
		return 0, Errorf(node, "the number is too large; the limit is %d", math.MaxInt32)
	}
	return int(n), err
}

// Count reads a whole number that is zero or more.
func Count(node *yaml.Node) (int, error) {
	n, err := Int(node)
	if n < 0 {
		return 0, Errorf(node, "the number is negative; write 0 or more")
	}
	return n, err
}

// Duration reads a duration that is zero or more, such as 1h30m.
func Duration(node *yaml.Node) (time.Duration, error) {
	d, err := time.ParseDuration(strings.TrimSpace(node.Value))
	switch {
	case err != nil:
		return 0, Mismatch(node, "a duration with a unit (ms, s, m or h), such as 30s or 10m")
	case d < 0:
		return 0, Errorf(node, "the duration is negative; write 0s or more")
	}
	return d, nil
}

// List reads each item of a list.
func List[T any](node *yaml.Node, read func(*yaml.Node) (T, error)) ([]T, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, Mismatch(node, "a list, such as [a, b]")
	}
	var items []T
	for _, child := range node.Content {
		item, err := read(child)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Strings reads a list of text.
func Strings(node *yaml.Node) ([]string, error) { return List(node, String) }
