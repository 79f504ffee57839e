package blueprint

import (
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

const base = "node_selector: ''\nmanifest: {id: a, config: {n: 1, list: [x, y], gone: 1.10}}\n"

func parse(t *testing.T, text string) *Blueprint {
	t.Helper()
	s, err := spec.Parse("s", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return New(s.Manifest, s.Overrides)
}

func TestTheFirstOverrideThatMatchesIsMergedIn(t *testing.T) {
	b := parse(t, base+`overrides:
  - {when: size=big, manifest: {config: {n: 2, list: [z], gone: null, new: {a: "07", b: ~}}}}
  - {when: {az: b}, manifest: "id: a"}`)
	for set, want := range map[string]string{
		"size=big,az=b": `{id: a, config: {n: 2, list: [z], new: {a: "07"}}}`,
		"az=b":          "{id: a}",
		"az=a":          "{id: a, config: {n: 1, list: [x, y], gone: 1.10}}",
	} {
		node, _ := labels.ParseSet([]byte(set))
		if m, _ := manifest.Parse([]byte(want)); b.Pick(node).Revision != m.Revision {
			t.Errorf("%s gets %s, want %s", set, b.Pick(node).Text, want)
		}
	}
	stored, err := Decode(b.Encode())
	if err != nil || stored.Revision != b.Revision {
		t.Errorf("from the history it is %+v, %v", stored, err)
	}
}

func TestOnlyWhatAnOverrideMeansChangesTheRevision(t *testing.T) {
	plain, big := parse(t, base), parse(t, base+"overrides: [{when: size=big, manifest: {run_as: x}}]")
	for text, want := range map[string]*Blueprint{
		"overrides: []": plain,
		"overrides:\n- manifest: {run_as: 'x'} # the same\n  when: {size: big}": big,
		"overrides: [{when: size=huge, manifest: {run_as: x}}]":                 nil,
		"overrides: [{when: size=big, manifest: {run_as: y}}]":                  nil,
	} {
		got := parse(t, base+text).Revision
		if want != nil && got != want.Revision || want == nil && (got == plain.Revision || got == big.Revision) {
			t.Errorf("%s has the revision %s", text, got)
		}
	}
	if plain.Revision != plain.Manifest.Revision || string(plain.Encode()) != plain.Manifest.Text {
		t.Error("a spec with no overrides is not stored as its manifest")
	}
}

func TestANodeMayLackALabelOrAChecksum(t *testing.T) {
	v := parse(t, "node_selector: ''\nmanifest: {id: a, artifacts: {d: {url: 'file:///${{ node.labels.az }}', sha256: {amd64: "+strings.Repeat("0", 64)+"}}}}").Pick(nil)
	for _, c := range []struct {
		node Node
		want Missing
	}{
		{Node{Arch: "amd64"}, Missing{Label: "az"}},
		{Node{Labels: labels.Set{"az": ""}, Arch: "arm64"}, Missing{Arch: "arm64"}},
		{Node{Labels: labels.Set{"az": "", "other": "x"}, Arch: "amd64", Turn: "unasked"}, Missing{}},
	} {
		m, missing := v.For(c.node)
		if missing != c.want || missing == (Missing{}) && !strings.HasPrefix(string(m.Intent()), `#dsfarm-values {"labels":{"az":""}}`+"\n") {
			t.Errorf("%+v lacks %+v, and gets %s", c.node, missing, m.Intent())
		}
	}
}
