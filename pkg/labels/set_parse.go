package labels

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// maxSetBytes is Consul's default limit on a value, so whatever P2 stored fits.
const maxSetBytes = 512 << 10

const setForms = `write {"role": "web"}, or role: web, or role=web`

// A failed script leaves a blank value too, and reading it as "no labels" would take the node's pods away.
var errBlank = errors.New("the value is blank; write {} for no labels")

// ParseSet reads up to 512 KiB of labels: a JSON or YAML map, or k=v pairs split by commas or lines.
// The text may be UTF-8, or UTF-16 with a byte order mark, and may have comments and any line ends.
//
// Values are text as typed, so rack: 07 is "07". Any JSON object of strings with distinct keys is taken as it
// stands, and {} is no labels. A blank value, a repeated key, a nested value and text with two likely
// readings are errors. The Set is nil only with an error, and shares no memory with data.
func ParseSet(data []byte) (Set, error) {
	if len(data) > maxSetBytes {
		return nil, fmt.Errorf("the labels are %d bytes, over the limit of 512 KiB; keep large values elsewhere", len(data))
	}
	if set, ok := parseSimpleJSON(string(data)); ok {
		return set, nil
	}
	return parseAnyForm(data)
}

func parseAnyForm(data []byte) (Set, error) {
	text, err := document.Text(data)
	if err != nil {
		return nil, err
	}
	if startsWithPair(text) {
		return parsePairs(text)
	}
	root, err := document.Parse(data)
	if errors.Is(err, document.ErrEmpty) {
		return nil, errBlank
	}
	if err != nil {
		return nil, err
	}
	return parseMap(root)
}

// parseSimpleJSON is the fast path for what programs write: an object of strings with no escapes.
// It declines all else, errors included. The keys and values are slices of text.
func parseSimpleJSON(text string) (Set, bool) {
	rest, ok := cutToken(text, '{')
	if !ok || !utf8.ValidString(text) {
		return nil, false
	}
	set := make(Set, min(strings.Count(rest, `"`)/4, 64))
	for {
		if tail, closed := cutToken(rest, '}'); closed {
			return set, skipSpace(tail) == ""
		}
		if len(set) > 0 {
			rest, ok = cutToken(rest, ',')
			if !ok {
				return nil, false
			}
		}
		var key, value string
		key, rest, ok = cutSimpleString(rest)
		if !ok {
			return nil, false
		}
		rest, ok = cutToken(rest, ':')
		if !ok {
			return nil, false
		}
		value, rest, ok = cutSimpleString(rest)
		if !ok {
			return nil, false
		}
		before := len(set)
		set[key] = value
		if len(set) == before {
			return nil, false
		}
	}
}

func skipSpace(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\n' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}

func cutToken(text string, token byte) (rest string, ok bool) {
	text = skipSpace(text)
	if text == "" || text[0] != token {
		return "", false
	}
	return text[1:], true
}

func cutSimpleString(text string) (value, rest string, ok bool) {
	text, _ = cutToken(text, '"')
	for i := 0; i < len(text) && text[i] >= ' ' && text[i] != '\\'; i++ {
		if text[i] == '"' {
			return text[:i], text[i+1:], true
		}
	}
	return "", "", false
}

func parseMap(root *yaml.Node) (Set, error) {
	switch {
	case document.IsNull(root):
		return nil, document.Errorf(root, "the value is null; write {} for no labels")
	case root.Style&quotedStyles != 0:
		return nil, document.Errorf(root, "the whole value is in quotes; remove them")
	case root.Kind == yaml.ScalarNode:
		return nil, document.Errorf(root, "%q is not a label; %s", clip(root.Value), setForms)
	case root.Kind != yaml.MappingNode:
		return nil, document.Errorf(root, "found a list, not a map of labels; %s", setForms)
	}
	set := make(Set, len(root.Content)/2)
	err := document.Entries(root, func(key, value *yaml.Node) (err error) {
		if _, err := scalarText(key); err != nil {
			return err
		}
		if key.Style == 0 && (strings.Contains(key.Value, "=") || document.IsNull(value) && strings.Contains(key.Value, ":")) {
			return document.Errorf(key, "%q is in a map, which needs a colon and a space; write key: value throughout", clip(key.Value))
		}
		set[key.Value], err = scalarText(value)
		return document.InField(quoteIfUnclear(clip(key.Value)), value, err)
	})
	if err != nil {
		return nil, err
	}
	return set, nil
}

const quotedStyles = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle

// doubts are unquoted YAML that is valid, but that its writer most likely meant otherwise.
var doubts = []struct {
	shape *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`[\p{Cc}\p{Cf}]|^\pZ|\pZ$`), "holds an invisible character or a line break; remove it"},
	{regexp.MustCompile("^[`“”„‘’«]|[\"'“”‘’»]$"), "has curly, escaped or unpaired quotes; use a pair of straight ones"},
	{regexp.MustCompile(`[,;]$`), "ends with a separator; remove it, or put the text in quotes"},
	{regexp.MustCompile(`[\pZ,;]\pL[\pL\pN_./-]*\pZ*[=:]`), "seems to hold a second label; give each its own line, or put the text in quotes"},
	{regexp.MustCompile(`(^|\pZ)(//|/\*|;)|\pZ#`), "seems to hold a comment; start one with a space and #, or put the text in quotes"},
}

func scalarText(node *yaml.Node) (string, error) {
	if document.IsNull(node) {
		return "", document.Errorf(node, `the label has no value; give it one, or "" for an empty one`)
	}
	text, err := document.String(node)
	switch {
	case err != nil:
		return "", err
	case node.Tag == "!!binary":
		return "", document.Errorf(node, "the value is base64; write the text itself")
	case node.Style&quotedStyles != 0:
		return text, nil
	}
	for _, doubt := range doubts {
		if doubt.shape.MatchString(text) {
			return "", document.Errorf(node, "%q %s", clip(text), doubt.cause)
		}
	}
	return text, nil
}
