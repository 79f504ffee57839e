package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// JSON has a parser of its own here because yaml.v3 refuses some of it (tabs,
// \/, surrogate pairs, long keys) and reads U+0085 as a line end.

var jsonObjectStart = regexp.MustCompile(`^\s*\{\s*"`)

// bareJSON returns text with comments, document markers and trailing commas
// turned to spaces, so offsets and lines are kept. It reports false as soon as
// it is plain that text is not a JSON object or array.
func bareJSON(text string) ([]byte, bool) {
	bare := []byte(text)
	last := -1 // The latest byte that is not space.
	for i := 0; i < len(bare); i++ {
		if n := ignorable(text, i); n > 0 {
			for j := i; j < i+n; j++ {
				if bare[j] != '\n' {
					bare[j] = ' '
				}
			}
			i += n - 1
			continue
		}
		switch c := bare[i]; {
		case c == ' ' || c == '\t' || c == '\n':
			continue
		case last < 0 && c != '{' && c != '[':
			return nil, false
		case c == '"':
			for i++; i < len(bare)-1 && bare[i] != '"'; i++ {
				if bare[i] == '\\' {
					i++
				}
			}
		case (c == '}' || c == ']') && bare[last] == ',':
			bare[last] = ' '
		}
		last = i
	}
	return bare, last >= 0
}

// ignorable returns the length of the comment or document marker at text[i:].
func ignorable(text string, i int) int {
	rest, before := text[i:], byte('\n')
	if i > 0 {
		before = text[i-1]
	}
	switch {
	case before == '\n' && (strings.HasPrefix(rest, "---") || strings.HasPrefix(rest, "...")):
		return len("---")
	case strings.IndexByte(" \t\n,{}[]\"", before) < 0:
		return 0
	case rest[0] == '#' || strings.HasPrefix(rest, "//"):
		comment, _, _ := strings.Cut(rest, "\n")
		return len(comment)
	case strings.HasPrefix(rest, "/*"):
		comment, _, _ := strings.Cut(rest[2:], "*/")
		return min(len(rest), len("/*")+len(comment)+len("*/"))
	}
	return 0
}

func checkJSON(bare []byte) error {
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal(bare, new(json.RawMessage)), &syntax) {
		return nil
	}
	// The decoder's own message quotes the input.
	cause := errors.New("not valid JSON; check the commas, quotes and backslashes here")
	switch message := syntax.Error(); {
	case strings.Contains(message, "exceeded max depth"):
		cause = errTooDeep
	case strings.Contains(message, "unexpected end"):
		cause = errors.New("the JSON ends early; close its quotes and brackets")
	case strings.Contains(message, "after top-level value"):
		cause = errors.New("a second document or stray text follows the JSON; remove it")
	}
	return &Error{Line: lineAt(string(bare), max(0, int(syntax.Offset)-1)), Err: cause}
}

type jsonParser struct {
	decoder *json.Decoder
	text    []byte
	// line is the line that holds text[offset].
	offset int64
	line   int
}

// isJSONStream reports whether bare is JSON values, one after another, as jq prints them.
func isJSONStream(bare []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(bare))
	for {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func parseJSON(bare []byte) (roots []*yaml.Node, _ error) {
	p := jsonParser{decoder: json.NewDecoder(bytes.NewReader(bare)), text: bare, line: 1}
	p.decoder.UseNumber()
	for p.decoder.More() {
		root, err := p.value(1)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := p.decoder.InputOffset()
	p.line += bytes.Count(p.text[p.offset:end], []byte("\n"))
	p.offset = end

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		return node, p.collection(node, token, depth)
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Number:
		node.Value = token.String()
	case bool:
		node.Value = strconv.FormatBool(token)
	default:
		node.Value = "null"
	}
	node.Tag = node.ShortTag()
	return node, nil
}

func (p *jsonParser) collection(node *yaml.Node, open json.Delim, depth int) error {
	if depth > MaxDepth {
		return &Error{Line: node.Line, Err: errTooDeep}
	}
	node.Kind = yaml.SequenceNode
	if open == '{' {
		node.Kind = yaml.MappingNode
	}
	node.Tag = node.ShortTag()
	for p.decoder.More() {
		child, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		node.Content = append(node.Content, child)
	}
	_, err := p.decoder.Token()
	return err
}
