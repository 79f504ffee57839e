package document

import (
	"cmp"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// Aliases may add this much to a document, in all.
const (
	MaxAliasValues = 50_000
	MaxAliasBytes  = 1 << 20
)

// maxMergedFields bounds the work of merge keys, which nest: each level moves
// every field again.
const maxMergedFields = 50_000

var (
	loneBang  = regexp.MustCompile(`!(\s|$)`)
	yamlBreak = regexp.MustCompile(`[\n\x{85}\x{2028}\x{2029}]`)
)

// A resolver copies a tree, expanding its aliases and merge keys.
type resolver struct {
	// lines is the source, if it may hold a lone "!".
	lines                   [][]rune
	aliasValues, aliasBytes int
	mergedFields            int
}

// resolve holds all of a text's documents to one set of limits.
func resolve(roots []*yaml.Node, text string) ([]*yaml.Node, error) {
	var r resolver
	if loneBang.MatchString(text) {
		for _, line := range yamlBreak.Split(text, -1) {
			r.lines = append(r.lines, []rune(line))
		}
	}
	return List(&yaml.Node{Kind: yaml.SequenceNode, Content: roots}, func(root *yaml.Node) (*yaml.Node, error) { return r.expand(root, 1, nil) })
}

// expand copies node. alias is the outermost alias being expanded, or nil. An
// anchor that contains itself ends at the depth limit.
func (r *resolver) expand(node *yaml.Node, depth int, alias *yaml.Node) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		return r.expand(node.Alias, depth, cmp.Or(alias, node))
	}
	if alias != nil {
		r.aliasValues++
		r.aliasBytes += len(node.Value) + len(node.Tag)
		if r.aliasValues > MaxAliasValues || r.aliasBytes > MaxAliasBytes {
			return nil, Errorf(alias, "aliases expand past the limit of %d values or %d MiB; use fewer", MaxAliasValues, MaxAliasBytes>>20)
		}
	}
	if node.Kind != yaml.ScalarNode && depth > MaxDepth {
		return nil, &Error{Line: node.Line, Err: errTooDeep}
	}
	if r.lostBang(node) {
		return nil, Errorf(node, "YAML drops a lone !; put the text in quotes")
	}
	out := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line, Column: node.Column}
	for _, child := range node.Content {
		child, err := r.expand(child, depth+1, alias)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, child)
	}
	if out.Kind != yaml.MappingNode {
		return out, nil
	}
	if err := checkKeys(out); err != nil {
		return nil, err
	}
	return out, r.merge(out)
}

// lostBang reports whether yaml.v3 dropped a "!" from the front of a scalar.
// That would turn the selector "! gpu" into its opposite.
func (r *resolver) lostBang(node *yaml.Node) bool {
	if node.Kind != yaml.ScalarNode || node.Style&yaml.TaggedStyle != 0 || node.Line < 1 || node.Line > len(r.lines) {
		return false
	}
	line := r.lines[node.Line-1]
	return node.Column >= 1 && node.Column <= len(line) && line[node.Column-1] == '!'
}

// checkKeys catches indentation pasted from a web page. YAML takes it as part
// of the key, and moves the field up a level.
func checkKeys(mapping *yaml.Node) error {
	for key := range Pairs(mapping) {
		if key.Style == 0 && strings.HasPrefix(key.Value, "\u00a0") {
			return Errorf(key, "the line is indented with no-break spaces; use ordinary spaces")
		}
	}
	return nil
}

// merge replaces "<<" keys with the fields that they bring. A map's own fields
// win, then those of earlier sources.
func (r *resolver) merge(mapping *yaml.Node) error {
	var own, sources []*yaml.Node
	for key, value := range Pairs(mapping) {
		switch {
		case key.Tag != "!!merge":
			own = append(own, key, value)
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	mapping.Content = own
	if len(sources) == 0 {
		return nil
	}
	from := map[string]*yaml.Node{}
	for key := range Pairs(mapping) {
		from[key.Value] = mapping
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return Errorf(source, "<< merges maps only; give it a map or a list of maps")
		}
		r.mergedFields += len(source.Content) / 2
		if r.mergedFields > maxMergedFields {
			return Errorf(source, "<< merges past the limit of %d fields; use it less", maxMergedFields)
		}
		for key, value := range Pairs(source) {
			if first, taken := from[key.Value]; !taken || first == source {
				from[key.Value] = source
				mapping.Content = append(mapping.Content, key, value)
			}
		}
	}
	return nil
}
