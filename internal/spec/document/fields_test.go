package document

import (
	"slices"
	"testing"
	"time"

	"gopkg.in/yaml.v3"
)

type settings struct {
	name  string
	on    bool
	count int
	wait  time.Duration
	tags  []string
}

func readSettings(root *yaml.Node) (settings, error) {
	s := settings{count: 5}
	err := Fields(root, Table{
		"node_name": Into(&s.name, String),
		"enabled":   Into(&s.on, Bool),
		"tags":      Into(&s.tags, Strings),
		"pace": func(node *yaml.Node) error {
			return Fields(node, Table{"count": Into(&s.count, Count), "wait": Into(&s.wait, Duration)})
		},
	})
	return s, err
}

func TestFieldsReadsValuesAndSkipsNull(t *testing.T) {
	s, err := readSettings(mustParse(t, "node_name: 07\nenabled: Yes\ntags: [1.10, b]\npace:\n  count:\n  wait: 1m30s"))
	if err != nil || s.name != "07" || !s.on || s.count != 5 || s.wait != 90*time.Second || !slices.Equal(s.tags, []string{"1.10", "b"}) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestFieldsErrors(t *testing.T) {
	for input, want := range map[string]string{
		"pace:\n  cuont: 1":              `line 2: pace: unknown field "cuont"; the nearest valid name is "count"`,
		"nodeName: a":                    `the nearest valid name is "node_name"`,
		"name: a":                        `the nearest valid name is "node_name"`,
		"{token:hunter2}":                `unknown field "token..."`,
		"enabled:\ntags: []\nenabled: y": `line 3: "enabled" is repeated (first on line 1)`,
		"pace:\n  wait: 30":              "line 2: pace.wait: cannot read the value; write a duration with a unit",
		"pace: {wait: -1s}":              "pace.wait: the duration is negative",
		"pace: {count: -1}":              "pace.count: the number is negative",
		"pace: {count: 3000000000}":      "too large",
		"pace: [1]":                      "pace: found a list; write a map",
		"enabled: 1":                     "write true or false",
		"node_name: !gpu":                "leading ! as a tag",
		"node_name: {a: b}":              "found a map",
		"tags:\n- a\n-\n":                "line 3: tags: found no value",
		"tags: a":                        "write a list",
	} {
		_, err := readSettings(mustParse(t, input))
		wantError(t, err, want)
	}
}

func TestInt64(t *testing.T) {
	for input, want := range map[string]int64{"3": 3, `"3"`: 3, "-1": -1, "07": 7, "3.0": 3, "6e+11": 6e11, "9007199254740993": 1<<53 + 1} {
		if got, err := Int64(mustParse(t, input)); got != want || err != nil {
			t.Errorf("Int64(%s) = %d, %v; want %d", input, got, err, want)
		}
	}
	for _, input := range []string{"010", "1.000", "1,000", "2.5", "1e30", "0x10", ".inf", "null", "[1]"} {
		if got, err := Int64(mustParse(t, input)); err == nil {
			t.Errorf("Int64(%s) = %d, want an error", input, got)
		}
	}
}
