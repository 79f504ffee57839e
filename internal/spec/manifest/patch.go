package manifest

import (
	"errors"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

var errSignedPatch = errors.New("the set's manifest is signed, so it cannot be patched; give a whole signed manifest as a string (manifest: |)")

// Patch returns the manifest that a JSON merge patch (RFC 7386) makes of another's
// text: maps are merged, null deletes a key, and all else is replaced.
func Patch(base string, patch *yaml.Node) (*Manifest, error) {
	if patch.Kind != yaml.MappingNode {
		return nil, document.Mismatch(patch, "a map of the fields that differ")
	}
	var r reader
	root, err := r.document([]byte(base))
	if err != nil {
		return nil, err
	}
	if r.signed {
		return nil, errSignedPatch
	}
	if err := r.tidy(root); err != nil {
		return nil, err
	}
	moveTo(root, patch.Line)
	return FromNode(merge(root, patch))
}

// moveTo blames one line for a whole tree, whose own lines are those of another text.
func moveTo(node *yaml.Node, line int) {
	node.Line = line
	for _, child := range node.Content {
		moveTo(child, line)
	}
}

func merge(target, patch *yaml.Node) *yaml.Node {
	if patch.Kind != yaml.MappingNode {
		return patch
	}
	if target == nil || target.Kind != yaml.MappingNode {
		target = &yaml.Node{Kind: yaml.MappingNode, Line: patch.Line}
	}
	at := map[string]int{}
	for i := 0; i < len(target.Content); i += 2 {
		at[target.Content[i].Value] = i
	}
	for key, value := range document.Pairs(patch) {
		i, found := at[key.Value]
		if !found {
			i, at[key.Value], target.Content = len(target.Content), len(target.Content), append(target.Content, nil, nil)
		}
		if document.IsNull(value) {
			target.Content[i], target.Content[i+1] = nil, nil
		} else {
			target.Content[i], target.Content[i+1] = key, merge(target.Content[i+1], value)
		}
	}
	target.Content = slices.DeleteFunc(target.Content, func(node *yaml.Node) bool { return node == nil })
	return target
}
