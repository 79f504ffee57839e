package edit

import (
	"regexp"
	"strconv"
	"strings"
)

// mapping is where the fields of a YAML or JSON map are in a text.
type mapping struct {
	text string
	// flow is set for a map in braces. start is then the offset of the first.
	flow  bool
	start int
	// json is set if the document is JSON, so that all text needs quotes.
	json   bool
	fields []field
}

// field is the offsets of one key and its value. With no value, from equals to.
type field struct {
	name       string
	key, colon int
	from, to   int
}

const quotedText = `"(?:[^"\\]|\\(?s:.))*"|'(?:[^']|'')*'`

var (
	trivia     = regexp.MustCompile(`^(?:\s+|#.*|//.*|/\*(?s:.*?)\*/)*`)
	preamble   = regexp.MustCompile(`^(?:\s+|#.*|//.*|/\*(?s:.*?)\*/|%.*|---)*`)
	properties = regexp.MustCompile(`^(?:[&!][^\s,}]*[ \t]*)*`)
	quoted     = regexp.MustCompile(`^(?:` + quotedText + `)`)
	blockKey   = regexp.MustCompile(`^(` + quotedText + `|[^\s#].*?)[ \t]*:(?:[ \t]|$)`)
	flowKey    = regexp.MustCompile(`^(` + quotedText + `|[^\s,{}\[\]][^,{}\[\]\n]*?)\s*:`)
	flowWord   = regexp.MustCompile(`^[^\s,{}\[\]]+(?:[ \t]+[^\s,{}\[\]#/][^\s,{}\[\]]*)*`)
	blockWord  = regexp.MustCompile(`^(?:[^\s#]\S*(?:[ \t]+[^\s#]\S*)*)?`)
	jsonStart  = regexp.MustCompile(`^\{(?:\s+|#.*|//.*|/\*(?s:.*?)\*/)*["}]`)
)

// past returns the offset that follows what a pattern matches at an offset.
func past(pattern *regexp.Regexp, text string, at int) int {
	return at + len(pattern.FindString(text[at:]))
}

// scanRoot finds the fields of a document.
func scanRoot(text string) mapping {
	at := past(preamble, text, 0)
	return scan(text, at, len(text), jsonStart.MatchString(text[at:]))
}

// inner finds the fields of a field's value.
func (m mapping) inner(f field) mapping {
	return scan(m.text, past(trivia, m.text[:f.to], f.from), f.to, m.json)
}

func scan(text string, from, to int, json bool) mapping {
	m := mapping{text: text, start: from, json: json, flow: strings.HasPrefix(text[from:to], "{")}
	if m.flow {
		m.fields = flowFields(text[:to], from+1)
	} else {
		m.fields = blockFields(text[:to], from)
	}
	return m
}

func (m mapping) find(name string) (field, bool) {
	for _, f := range m.fields {
		if f.name == name {
			return f, true
		}
	}
	return field{}, false
}

func newField(text string, at int, match []string) field {
	name := match[1]
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	} else if quoted.MatchString(name) {
		name = name[1 : len(name)-1]
	}
	colon := at + strings.LastIndexByte(match[0], ':')
	from := len(text) - len(strings.TrimLeft(text[colon+1:], " \t"))
	return field{name: name, key: at, colon: colon, from: past(properties, text, from)}
}

func flowFields(text string, at int) (fields []field) {
	for {
		at = past(trivia, text, at)
		match := flowKey.FindStringSubmatch(text[at:])
		if match == nil {
			return fields
		}
		f := newField(text, at, match)
		f.from = past(trivia, text, f.from)
		f.to = flowEnd(text, f.from)
		fields = append(fields, f)
		at = past(trivia, text, f.to)
		if !strings.HasPrefix(text[at:], ",") {
			return fields
		}
		at++
	}
}

// flowEnd returns the end of the word, quoted text or brackets at an offset.
func flowEnd(text string, at int) int {
	for depth := 0; at < len(text); at = past(trivia, text, at) {
		switch c := text[at]; {
		case depth == 0 && (c == ',' || c == '}' || c == ']'):
			return at
		case c == '{' || c == '[':
			depth, at = depth+1, at+1
		case c == '}' || c == ']':
			depth, at = depth-1, at+1
		case c == '"' || c == '\'':
			at = max(at+1, past(quoted, text, at))
		case depth == 0:
			at = max(at+1, past(flowWord, text, at))
		case c == ',' || c == ':':
			at++
		default:
			at = max(at+1, past(bareToken, text, at))
		}
		if depth == 0 {
			break
		}
	}
	return at
}

var bareToken = regexp.MustCompile(`^[^\s,{}\[\]]+`)

func blockFields(text string, at int) (fields []field) {
	indent := at - lineStart(text, at)
	for at < len(text) {
		match := blockKey.FindStringSubmatch(text[at:lineEnd(text, at)])
		if match == nil {
			break
		}
		f := newField(text, at, match)
		f.to, at = blockEnd(text, f.from, indent)
		fields = append(fields, f)
	}
	return fields
}

// blockEnd returns the end of the value at an offset, and the start of the next
// key. A comment that follows the value is not part of it.
func blockEnd(text string, from, indent int) (end, next int) {
	end = past(blockWord, text, from)
	literal := end > from && strings.Contains("|>", text[from:from+1])
	if end > from && strings.Contains(`{["'`, text[from:from+1]) {
		end = flowEnd(text, from)
	}
	for at := lineEnd(text, end) + 1; at < len(text); at = lineEnd(text, at) + 1 {
		line := text[at:lineEnd(text, at)]
		content := strings.TrimLeft(line, " \t")
		depth := len(line) - len(content)
		switch {
		case content == "" || content[0] == '#' && (!literal || depth <= indent):
		case depth > indent || content == "-" || strings.HasPrefix(content, "- "):
			end = at + len(line)
		default:
			return end, at + depth
		}
	}
	return end, len(text)
}
