package document

import (
	"iter"
	"regexp"
	"strconv"

	"gopkg.in/yaml.v3"
)

// Table maps the name of each field to the function that reads its value.
type Table = map[string]func(*yaml.Node) error

// Into returns a Table entry that stores what read returns in dst.
func Into[T any](dst *T, read func(*yaml.Node) (T, error)) func(*yaml.Node) error {
	return func(node *yaml.Node) (err error) {
		*dst, err = read(node)
		return err
	}
}

// Keep returns a Table entry that stores the value unread, for a field whose
// meaning depends on others.
func Keep(dst **yaml.Node) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		*dst = node
		return nil
	}
}

// Fields reads a map, field by field in the order written. An unknown or
// repeated field is an error. A field whose value is null counts as absent.
// Errors gain the field's line and name.
func Fields(node *yaml.Node, table Table) error { return Hints(nil).Fields(node, table) }

// Fields is the function Fields, with advice for the unknown fields that h knows.
func (h Hints) Fields(node *yaml.Node, table Table) error {
	return Entries(node, func(key, value *yaml.Node) error {
		read, known := table[key.Value]
		switch {
		case !known:
			return Errorf(key, "%s", h.Unknown(key.Value, table))
		case IsNull(value):
			return nil
		}
		return InField(key.Value, value, read(value))
	})
}

// Entries visits a map whose keys are the user's to choose. A repeated key is
// an error.
func Entries(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return Mismatch(node, "a map of name: value")
	}
	seen := map[string]int{}
	for key, value := range Pairs(node) {
		if _, err := String(key); err != nil {
			return err
		}
		if first, repeated := seen[key.Value]; repeated {
			return Errorf(key, "%s is repeated (first on line %d); keep one", QuoteName(key.Value), first)
		}
		seen[key.Value] = key.Line
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// Pairs yields a map's keys and values as written, with no checks.
func Pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

const maxQuotedName = 64

var leadingName = regexp.MustCompile(`^[^=:\s]{0,` + strconv.Itoa(maxQuotedName) + `}`)

// QuoteName quotes a key for a message. It stops where a name would, because a
// slip such as {token:abc} makes the value part of the key.
func QuoteName(key string) string {
	name := leadingName.FindString(key)
	if name != key {
		name += "..."
	}
	return strconv.Quote(name)
}
