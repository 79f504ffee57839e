package edit

import (
	"testing"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

func TestLabelsKeepTheirForm(t *testing.T) {
	for _, c := range []struct {
		old    string
		wanted labels.Set
		new    string
	}{
		{"", labels.Set{}, `{}`},
		{"{\n  \"b\": \"1\"\n}", labels.Set{"b": "1", "a": "<"}, `{"a":"\u003c","b":"1"}`},
		{`{"rack": 7}`, labels.Set{"rack": "7", "a": "b"}, `{"a":"b","rack":"7"}`},
		{"a=1", labels.Set{"a": "1", "b": "x y"}, `a=1,b="x y"`},
		{"a=1, b=2, c=3 # b=2", labels.Set{"a": "1", "c": "4"}, "a=1, c=4 # b=2"},
		{"a=1 # one\nb=2\n", labels.Set{"b": "2", "c": ""}, "# one\nb=2\nc=\n"},
		{"# rack\r\nrack: 07 # top\r\n", labels.Set{"rack": "08", "gpu": "no"}, "# rack\r\nrack: \"08\" # top\r\ngpu: \"no\"\r\n"},
		{"{a: x, b: z}", labels.Set{"a": "x"}, "{a: x}"},
		{"{\"a\": \"1\"} // why", labels.Set{"b": "2"}, "{\"b\": \"2\"} // why"},
		{"a: 1 # the last\n", labels.Set{}, "# the last\n{}"},
	} {
		if got := Labels([]byte(c.old), c.wanted); string(got) != c.new {
			t.Errorf("%q with %v: got %q, want %q", c.old, c.wanted, got, c.new)
		}
	}
}
