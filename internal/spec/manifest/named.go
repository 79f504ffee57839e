package manifest

import (
	"fmt"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxItemNameBytes leaves room, in a file's name, for what the agent adds.
const maxItemNameBytes = 128

// named reads a map from names to items, and returns the items in order of name.
func named[T any](node *yaml.Node, limit int, checkName func(string) error, read func(name string, node *yaml.Node) (T, error)) ([]T, error) {
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*limit {
		return nil, fmt.Errorf("there are %d, and the limit is %d; merge some, or move them into an artifact", len(node.Content)/2, limit)
	}
	byName := map[string]T{}
	err := document.Entries(node, func(key, value *yaml.Node) (err error) {
		if err := checkName(key.Value); err != nil {
			return document.Errorf(key, "%s cannot be a name: %w", document.QuoteName(key.Value), err)
		}
		byName[key.Value], err = read(key.Value, value)
		return document.InField(key.Value, value, err)
	})
	var items []T
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		items = append(items, byName[name])
	}
	return items, err
}

// checkPlainName quotes nothing, since a slip can make a value part of a key.
func checkPlainName(name string) error {
	if len(name) > maxItemNameBytes || types.CheckName(name) != nil {
		return fmt.Errorf("use up to %d letters, digits, '_', '.' and '-'", maxItemNameBytes)
	}
	return nil
}
