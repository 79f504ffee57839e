package output

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

func TestArgumentsCannotControlATerminal(t *testing.T) {
	p := &Printer{colour: true}
	got := p.Sprintf("%s|%v|%-4s|%s|%d", "a\x1b[2J\nb", errors.New("\u009b\u202e\xff"), Bad("x\r"), Lines("a\n\tb\a"), 7)
	if want := `a\x1b[2J\nb|\u009b\u202e` + "\uFFFD|\x1b[31mx\\r  \x1b[0m|a\n\tb\\a|7"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestColumnsLineUpWhateverTheColourAndWidth(t *testing.T) {
	var out strings.Builder
	table := (&Printer{w: &out, colour: true}).Table()
	table.Row(Good("ok"), 1)
	table.Row("東京", "")
	table.Row("a\tb", "end")
	if err := table.Print(); err != nil {
		t.Fatal(err)
	}
	if want := "\x1b[32mok\x1b[0m    1\n東京  -\na\\tb  end\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestDataKeepsTextExactlyAndPrintsNoControl(t *testing.T) {
	texts := []string{"", "07", "true", "null", "no", "1:30", "a: b", "end ", "a\nb", "\x1b\x7f\u0085\u009b\u202e\u2028\uffff", "<&>/", "😀", "2026-01-01"}
	for format, decode := range map[Format]func([]byte, any) error{JSON: json.Unmarshal, YAML: yaml.Unmarshal} {
		var out strings.Builder
		if err := New(&out, format).Data(texts); err != nil {
			t.Fatal(err)
		}
		var got []any
		if err := decode([]byte(out.String()), &got); err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(got, texts, func(a any, b string) bool { return a == b }) || words.SafeLines(out.String()) != out.String() {
			t.Errorf("%s: %q came from %q", format, got, out.String())
		}
	}
}
