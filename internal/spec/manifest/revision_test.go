package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func clearsign(text string) string {
	return messageStart + "\nHash: SHA256\n\n" + strings.ReplaceAll(text, "\n-", "\n- -") + signatureStart + "\n\nc2lnbmF0dXJl\n=AAAA\n" + signatureEnd + "\n"
}

func fromMap(t *testing.T, text string) (*Manifest, error) {
	t.Helper()
	node, err := document.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return FromNode(node)
}

// A failure here means that upgrading dsfarm would restart every pod.
func TestGoldenRevisions(t *testing.T) {
	for _, c := range []struct {
		text, canonical string
		revision        types.Revision
	}{
		{"id: a", "m1:k2:ids1:a", "f383d10afb694354"},
		{
			"id: a\nconfig: {z: [07, '07', 1.10, yes, ~, !x y, 2020-01-02], é: {}}",
			"m2:k6:configm2:k1:zl7:v2:07s2:07v4:1.10v3:yesn0:t2:!xs1:ys10:2020-01-02k2:ém0:k2:ids1:a",
			"dd68769c51ab43af",
		},
	} {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(c.canonical)))
		if got := mustParse(t, c.text).Revision; got != c.revision || !strings.HasPrefix(digest, string(got)) {
			t.Errorf("%q: revision %s, want %s, the start of %s", c.text, got, c.revision, digest)
		}
	}
}

func TestEveryFormHasOneRevision(t *testing.T) {
	const text = "id: a\nports:\n- 80\nconfig:\n  n: 2.5\n  on: true\n  none:\n  day: 2020-01-02\n  1: one\n  script: |\n    a\n    b\n"
	want := mustParse(t, text).Revision
	for name, form := range map[string]string{
		"JSON":         `{"config":{"1":"one","script":"a\nb\n","day":"2020-01-02","none":null,"on":true,"n":2.5},"ports":[80],"id":"a"}`,
		"CRLF":         "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"comments":     "# note\n---\n" + strings.Replace(text, "id: a", "'id': \"a\" # why", 1),
		"merge":        strings.Replace(text, "id: a", "<<: {id: &x a}", 1),
		"repeat":       "id: b\n" + text,
		"signed":       clearsign(text),
		"signed, CRLF": strings.ReplaceAll(clearsign(text), "\n", "\r\n"),
	} {
		if m := mustParse(t, form); m.Revision != want || m.Text != form {
			t.Errorf("%s: revision %s, want %s; text %q", name, m.Revision, want, m.Text)
		}
	}
	if m, err := fromMap(t, text); err != nil || m.Revision != want {
		t.Errorf("as a map: %+v, %v; want revision %s", m, err, want)
	}
}

func TestEveryValueHasItsOwnRevision(t *testing.T) {
	seen := map[types.Revision]string{mustParse(t, "id: a").Revision: "absent"}
	for _, value := range []string{
		"7", "07", `"7"`, "1.1", "1.10", "yes", `"yes"`, "true", "null", `"null"`, `""`, "[]", "{}", "[a, b]", "[b, a]", "[ab]",
		"[[a], b]", "[[a, b]]", "{a: b}", "{ab: ''}", "a", "!x a", "!y a", `"a\n"`, "9007199254740992", "9007199254740993",
	} {
		revision := mustParse(t, "id: a\nunknown: "+value).Revision
		if other, taken := seen[revision]; taken {
			t.Errorf("%s and %s have one revision", value, other)
		}
		seen[revision] = value
	}
}

func TestAMapKeepsTheMeaningOfItsValues(t *testing.T) {
	m, err := fromMap(t, `{id: a, config: {a: 07, b: 1.10, c: yes, d: "2", e: 'no', f: "12:30", g: , "<<": "x\ny\n", "on": "word"}} # note`)
	const want = `id: a
config:
  a: 07
  b: 1.10
  c: yes
  d: "2"
  e: "no"
  f: "12:30"
  g: null
  "<<": |
    x
    y
  "on": word
`
	if err != nil || m.Text != want {
		t.Errorf("got %+v, %v; want text\n%s", m, err, want)
	}
}

func FuzzAnyStringSurvivesAMap(f *testing.F) {
	for _, seed := range []string{"", " a\nb", "\n\na\n\n", "a \nb", "a\n\tb", "a\r\nb", "a\u0085b\u2028", "\uFEFF😀", "\x00\x1b", "~", "<<", "1e3", "- a", "a\n---\nb", "# a\n b", "a\n \nb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		value = strings.ToValidUTF8(value[:min(len(value), 4096)], "")
		quoted, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		m, err := fromMap(t, fmt.Sprintf(`{"id": "a", "config": {%s: [%[1]s]}}`, quoted))
		if err != nil {
			t.Fatal(err)
		}
		var config yaml.Node
		if err := yaml.Unmarshal(m.Config, &config); err != nil {
			t.Fatal(err)
		}
		key, item := config.Content[0].Content[0], config.Content[0].Content[1].Content[0]
		if key.Value != value || item.Value != value || item.Tag != "!!str" {
			t.Errorf("%q came back as %q", value, m.Config)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"id: a", full, clearsign(full), `{"id":"a","config":{"b":[1e3,null]}}`, "id: a\nconfig: &x {b: !t [c], d: !!str 1}\ne: *x\n---\nf"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil {
			return
		}
		if types.CheckName(m.ID) != nil || m.Text != string(data) || m.Claims.MilliCPUs < 0 || m.Claims.MemoryBytes < 0 {
			t.Fatalf("accepted %+v", m)
		}
		node, err := document.Parse(data)
		if err != nil || strings.Contains(m.Text, messageStart) {
			return
		}
		if asMap, err := FromNode(node); !errors.Is(err, errTooLarge) && (err != nil || asMap.Revision != m.Revision) {
			t.Fatalf("as a map: %+v, %v; want revision %s", asMap, err, m.Revision)
		}
	})
}
