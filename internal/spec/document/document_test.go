package document

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"gopkg.in/yaml.v3"
)

func encodeUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// flat prints a tree on one line, with each scalar as it was spelled.
func flat(node *yaml.Node) string {
	var parts []string
	for _, child := range node.Content {
		parts = append(parts, flat(child))
	}
	switch node.Kind {
	case yaml.MappingNode:
		return "{" + strings.Join(parts, " ") + "}"
	case yaml.SequenceNode:
		return "[" + strings.Join(parts, " ") + "]"
	}
	return node.Value
}

func mustParse(t *testing.T, text string) *yaml.Node {
	t.Helper()
	node, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return node
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want one with %q", err, want)
	}
}

func TestTextDecodesEveryEncodingAlike(t *testing.T) {
	const want = "a: é😀\uFFFD\nb: 2\n"
	crlf := strings.ReplaceAll(want, "\n", "\r\n")
	for name, input := range map[string]string{
		"UTF-8":           want,
		"BOM":             "\uFEFF" + want,
		"CRLF":            crlf,
		"CR":              strings.ReplaceAll(want, "\n", "\r"),
		"converted twice": strings.ReplaceAll(want, "\n", "\r\r\n"),
		"Ctrl-Z":          want + "\x1a",
		"UTF-16LE":        encodeUTF16("\uFEFF"+crlf, binary.LittleEndian),
		"UTF-16BE":        encodeUTF16("\uFEFF"+crlf, binary.BigEndian),
		"two BOMs":        "\uFEFF\uFEFF" + want,
	} {
		if got, err := Text([]byte(input)); got != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestUTF16WithoutAMarkIsRefused(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		for _, text := range []string{"a: 1\r\n", "é: 😀", "a"} {
			_, err := Text([]byte(encodeUTF16(text, order)))
			wantError(t, err, "UTF-16 without a byte order mark, or is not text; save it as UTF-8")
		}
	}
}

var readable = map[string]string{
	"a: 07\nb: [1.10, yes]":                           "{a 07 b [1.10 yes]}",
	"# note\n---\na: 1 # why\n...\n":                  "{a 1}",
	"---\n---\na: 1\n---\n# nothing\n":                "{a 1}",
	"%YAML 1.2\n---\na: 1":                            "{a 1}",
	"a: 1\n\t\n\t# note\nb: 2\n":                      "{a 1 b 2}",
	"a: 1\na: 2":                                      "{a 1 a 2}",
	"{a: http://x/y, b: c#d}":                         "{a http://x/y b c#d}",
	"a: x ! y\nb: '! z'":                              "{a x ! y b ! z}",
	"{\n\t\"a\":\t[1, true, null]\n}":                 "{a [1 true null]}",
	`{"a": "\/\ud83d\ude00\u003e"}`:                   "{a /😀>}",
	"{\"a\": \"x\u0085y\"}":                           "{a x\u0085y}",
	"---\n# note\n{\n\t\"a\": \"\\/\" // why\n}\n":    "{a /}",
	`{/* x */ "a": ["// y", "# z", "\",]",],}`:        `{a [// y # z ",]]}`,
	`{"<<": {"a": 1}}`:                                "{<< {a 1}}",
	"a: &x [1]\nb: *x":                                "{a [1] b [1]}",
	"a: &x {p: 1, q: 1}\nb: {q: 2, <<: *x}":           "{a {p 1 q 1} b {q 2 p 1}}",
	"<<: [{p: 1}, {p: 2, q: 2, <<: {q: 3, r: 3}}]":    "{p 1 q 2 r 3}",
	"<<: {p: 1, p: 2}":                                "{p 1 p 2}",
	strings.Repeat("[", 64) + strings.Repeat("]", 64): strings.Repeat("[", 64) + strings.Repeat("]", 64),
}

func TestParse(t *testing.T) {
	for input, want := range readable {
		if got := flat(mustParse(t, input)); got != want {
			t.Errorf("Parse(%q) = %s, want %s", input, got, want)
		}
	}
}

func TestParseKeepsLines(t *testing.T) {
	for _, input := range []string{"# note\r\na: 1\r\n\r\nb: 2", "// note\n{\"a\": [\n],\n\t\"b\": 2}"} {
		root := mustParse(t, input)
		if a, b := root.Content[0].Line, root.Content[2].Line; a != 2 || b != 4 {
			t.Errorf("%q: keys are on lines %d and %d, want 2 and 4", input, a, b)
		}
	}
}

func TestParseEmpty(t *testing.T) {
	for _, input := range []string{"", " \t\r\n", "\uFEFF", "\xff\xfe", "# note", "\t# note\n", "---\n", "---\n# note\n...\n"} {
		if _, err := Parse([]byte(input)); !errors.Is(err, ErrEmpty) {
			t.Errorf("Parse(%q) = %v, want ErrEmpty", input, err)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 50; i++ {
		text += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	return text
}

func TestParseRefuses(t *testing.T) {
	nested := func(open, shut string, n int) string { return strings.Repeat(open, n) + strings.Repeat(shut, n) }
	for name, c := range map[string]struct{ input, want string }{
		"Latin-1":          {"a: 1\nb: caf\xe9", "line 2: the text is not valid UTF-8"},
		"NUL":              {"a: 1\nb: \x00", "line 2: found a NUL"},
		"cut UTF-16":       {"\xff\xfea\x00b", "not valid UTF-16"},
		"half a pair":      {"\xff\xfe\x3d\xd8a\x00", "not valid UTF-16"},
		"too long":         {strings.Repeat("#", MaxBytes+1), "the limit is 2 MiB"},
		"two documents":    {"a: 1\n---\nb: 2", "line 2: a second document"},
		"two JSON values":  {"{\"a\": 1}\n{\"b\": 2}", "line 2: a second document"},
		"missing comma":    {"{\n\"a\": \"x\"\n\"b\": \"hunter2\"}", "line 3: not valid JSON"},
		"cut JSON":         {`{"a": "hunter2`, "the JSON ends early"},
		"tab":              {"a:\n  b: 1\nc:\n\td: 1", "line 4: YAML cannot be indented with tabs"},
		"no-break spaces":  {"a:\n\u00a0\u00a0b: 1", "line 2: the line is indented with no-break spaces"},
		"no-break colon":   {"a: 1\nb:\u00a0x\nc: 2", "line 2: a no-break space follows the colon"},
		"code fence":       {"```yaml\na: 1\n```", "line 1: found a Markdown code fence"},
		"terminal colour":  {"a: 1\nb: \x1b[0m", "line 2: found a control character"},
		"bad first line":   {"a: b: c", "line 1: not valid YAML"},
		"bad YAML":         {"a: 1\nb: hunter2: x", "line 2: not valid YAML"},
		"unknown anchor":   {"a: 1\nb: *hunter2", "line 2: an alias names no anchor"},
		"lone bang":        {"é: 1\nü: ! gpu", "line 2: YAML drops a lone !"},
		"merge of text":    {"<<: hunter2", "<< merges maps only"},
		"deep JSON":        {nested("[", "]", 65), "limit of 64 levels"},
		"very deep JSON":   {nested("[", "]", 200_000), "limit of 64 levels"},
		"deep YAML":        {strings.Repeat("- ", 65) + "x", "limit of 64 levels"},
		"very deep YAML":   {strings.Repeat("- ", 200_000) + "x", "limit of 64 levels"},
		"anchor in itself": {"a: &x [*x]", "limit of 64 levels"},
		"many aliases":     {aliasBomb(), "aliases expand past the limit"},
		"large aliases":    {"a: &x " + strings.Repeat("x", 400_000) + "\nb: [*x, *x, *x]", "line 2: aliases expand past the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(c.input))
			wantError(t, err, c.want)
			if err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error quotes a value: %v", err)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for input := range readable {
		f.Add([]byte(input))
	}
	f.Add([]byte(encodeUTF16("a: 😀", binary.BigEndian)))
	f.Add([]byte("a: &x [*x]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := Parse(data)
		if err != nil {
			return
		}
		var check func(node *yaml.Node, depth int)
		check = func(node *yaml.Node, depth int) {
			if node.Kind == yaml.AliasNode || node.Anchor != "" || node.Line < 1 || depth > MaxDepth {
				t.Fatalf("unresolved node %+v at depth %d", node, depth)
			}
			for _, child := range node.Content {
				check(child, depth+1)
			}
		}
		check(root, 0)
	})
}
