package edit

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// put returns ways to give the field at a path a value, best first.
func put(text string, path []string, value *yaml.Node) []string {
	m := scanRoot(text)
	for {
		f, found := m.find(path[0])
		if !found {
			return m.add(path[0], nest(path[1:], value))
		}
		inner := m.inner(f)
		if len(path) == 1 || !inner.flow && len(inner.fields) == 0 {
			return []string{m.replace(f, m.spell(nest(path[1:], value)))}
		}
		m, path = inner, path[1:]
	}
}

// drop returns the text without the field at a path.
func drop(text string, path []string) string {
	m := scanRoot(text)
	for i, name := range path {
		f, found := m.find(name)
		if !found {
			break
		}
		if i == len(path)-1 {
			return m.remove(f)
		}
		m = m.inner(f)
	}
	return text
}

func nest(path []string, value *yaml.Node) *yaml.Node {
	for _, name := range slices.Backward(path) {
		value = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode(name), value}}
	}
	return value
}

func (m mapping) replace(f field, value string) string {
	before, after := m.text[:f.from], m.text[f.to:]
	switch {
	case value[0] == '\n':
		before = strings.TrimRight(before, " \t")
	case f.from == f.colon+1 && !m.json:
		before += " "
	}
	if strings.HasPrefix(after, "#") {
		value += " "
	}
	return before + value + after
}

func (m mapping) remove(f field) string {
	if !m.flow {
		return cut(m.text, f.key, f.to)
	}
	if next := past(trivia, m.text, f.to); strings.HasPrefix(m.text[next:], ",") {
		return cut(m.text[:next]+strings.TrimLeft(m.text[next+1:], " "), f.key, f.to)
	}
	text := cut(m.text, f.key, f.to)
	if at := slices.Index(m.fields, f); at > 0 {
		if comma := past(trivia, m.text, m.fields[at-1].to); strings.TrimSpace(m.text[comma+1:f.key]) == "" {
			return m.text[:comma] + m.text[f.to:]
		} else if comma < len(text) {
			return text[:comma] + text[comma+1:]
		}
	}
	return text
}

// indent returns the space before a field that starts its line.
func (m mapping) indent(f field) (space string, starts bool) {
	space = m.text[lineStart(m.text, f.key):f.key]
	return space, strings.TrimSpace(space) == ""
}

// add offers the end of the map, and then its start: a line after a block of
// text can change that text.
func (m mapping) add(name string, value *yaml.Node) []string {
	if len(m.fields) == 0 {
		if !m.flow {
			return nil
		}
		return []string{m.text[:m.start+1] + m.spell(textNode(name)) + m.gap(":") + m.spell(value) + m.text[m.start+1:]}
	}
	first, last := m.fields[0], m.fields[len(m.fields)-1]
	indent, ownLine := m.indent(last)
	entry := m.spell(textNode(name)) + m.gap(":") + m.spell(value)
	if !m.flow {
		if len(value.Content) == 2 && value.Kind == yaml.MappingNode {
			entry = m.spell(textNode(name)) + ":\n" + indent + "  " + m.spell(value.Content[0]) + ": " + m.spell(value.Content[1])
		}
		return []string{addLines(m.text, last.to, indent+entry), m.text[:first.key] + entry + "\n" + indent + m.text[first.key:]}
	}
	inline := m.text[:last.to] + m.gap(",") + entry + m.text[last.to:]
	if !ownLine {
		return []string{inline}
	}
	return []string{m.text[:last.key] + entry + ",\n" + indent + m.text[last.key:], inline}
}

// gap returns a colon or a comma, with a space unless the map is compact JSON.
func (m mapping) gap(mark string) string {
	if m.json && (len(m.fields) == 0 || m.fields[0].from == m.fields[0].colon+1) {
		return mark
	}
	return mark + " "
}

var (
	// plainText is read as text by every version of YAML, unless it is a keyword.
	plainText = regexp.MustCompile(`^[A-Za-z_/][\w./-]*$`)
	keyword   = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
	plainWord = regexp.MustCompile(`^(~|[-+]?[\w./][\w./+-]*)$`)
)

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text, Style: yaml.DoubleQuotedStyle}
}

// wordNode is a number or a boolean.
func wordNode(word string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: word} }

// spell writes a value on one line, in the document's language.
func (m mapping) spell(node *yaml.Node) string {
	var items []string
	switch {
	case node.Kind == yaml.MappingNode:
		for key, value := range document.Pairs(node) {
			items = append(items, m.spell(textNode(key.Value))+m.gap(":")+m.spell(value))
		}
		return "{" + strings.Join(items, m.gap(",")) + "}"
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			items = append(items, m.spell(item))
		}
		return "[" + strings.Join(items, m.gap(",")) + "]"
	case node.Style == 0 && plainWord.MatchString(node.Value) && (!m.json || json.Valid([]byte(node.Value))),
		!m.json && plainText.MatchString(node.Value) && !keyword.MatchString(node.Value):
		return node.Value
	default:
		return quote(node.Value)
	}
}

// quote writes a string that both JSON and YAML read.
func quote(text string) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}
