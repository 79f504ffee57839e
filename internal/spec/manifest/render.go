package manifest

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

const indent = 2

var errUnwritable = errors.New("the map cannot be written as YAML unchanged; give the manifest as a string (manifest: |)")

var (
	// plainWord needs no quotes, unless it is also a nullWord or a typedWord.
	plainWord = regexp.MustCompile(`^[A-Za-z/][\w./-]*$`)
	// blockText is what yaml.v3 writes faithfully after a "|".
	blockText = regexp.MustCompile(`^[!-~][ -~\n]*\n[ -~]*[!-~]\n?$`)
)

// Render writes a tree as block YAML that means the same in YAML 1.1 and 1.2
// as it did: unquoted scalars keep their spelling, and strings stay strings.
func Render(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(indent)
	// The encoder's errors may quote the input.
	if encoder.Encode(restyle(node, false)) != nil || encoder.Close() != nil {
		return nil, errUnwritable
	}
	return out.Bytes(), nil
}

func restyle(node *yaml.Node, isKey bool) *yaml.Node {
	out := &yaml.Node{Kind: node.Kind, Tag: writtenTag(node), Value: node.Value, Style: node.Style & yaml.TaggedStyle}
	for i, child := range node.Content {
		out.Content = append(out.Content, restyle(child, node.Kind == yaml.MappingNode && i%2 == 0))
	}
	wasPlain := node.Style&^yaml.TaggedStyle == 0
	switch value := node.Value; {
	case node.Kind != yaml.ScalarNode:
	case node.Style == 0 && value == "" && !isKey:
		out.Value = "null"
	case wasPlain && value != "" && !strings.ContainsAny(value, "\n\u2028\u2029"):
	case plainWord.MatchString(value) && !nullWord.MatchString(value) && !typedWord.MatchString(value):
	case !isKey && blockText.MatchString(value):
		out.Style |= yaml.LiteralStyle
	default:
		out.Style |= yaml.DoubleQuotedStyle
	}
	return out
}

// leastSize is a lower bound on the length of a tree's rendering, which takes
// far more time and memory than reading it did.
func leastSize(node *yaml.Node, depth int) int {
	entries := len(node.Content)
	if node.Kind == yaml.MappingNode {
		entries /= 2
	}
	// Each entry but the first is sure to start a line, and so to be indented.
	size := len(node.Value) + 1 + max(0, entries-1)*indent*depth
	for _, child := range node.Content {
		size += leastSize(child, depth+1)
	}
	return size
}
