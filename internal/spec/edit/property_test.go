package edit

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// typist writes documents as people do, with numbered comments.
type typist struct {
	*rand.Rand
	comments int
}

func pick[T any](r *typist, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *typist) comment(mark string) string {
	if r.IntN(2) == 0 {
		return ""
	}
	r.comments++
	return fmt.Sprintf(" %s note%d, disabled: {no", mark, r.comments)
}

func (r *typist) save(text string) []byte {
	return pick(r, lf.encode(text), lf.encode(text), crlf.encode(text), []byte("\uFEFF"+text), inUTF16(text))
}

func inUTF16(text string) []byte {
	data, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	return data
}

func (r *typist) manifest() string {
	return "id: p\n" + pick(r, "", "run_as: é\n") + pick(r, "", "ports:\n- 80\n", "ports: [81, 82]\n") +
		pick(r, "", "config: {disabled: yes, v: 1.10}\n", "config:\n  paused: \"# no\"\n  text: |\n    a: {\n    # b\n", "config:\n  v: a b, c\n  w:\n")
}

// spec returns a replication controller's spec, and whether it is plain JSON.
func (r *typist) spec() (text string, plain bool) {
	m := r.manifest()
	fields := []string{`"node_name": "a"`, `"replicas_desired": 3`, `"manifest": ` + pick(r, quote(m), `{"id": "p", "config": {"a": [1, "}"]}}`),
		pick(r, `"disabled": false`, `"cluster_name": "\"disabled\": 1"`), pick(r, `"rollout": {}`, `"rollout": {"canary": 1}`, `"min_health": 1`)}
	isJSON := r.IntN(3) == 0
	if !isJSON {
		fields = []string{"node_name: a", "replicas_desired:  3", "tolerations:\n- a\n- b",
			pick(r, "manifest:"+indented(m, "   "), "manifest: |"+indented(m, " ")+"\n", "manifest: "+quote(m), "manifest: {id: p,\n  run_as: x}"),
			pick(r, "disabled: off", "'disabled': true", "disabled:", "cluster_name: it's"),
			pick(r, "rollout:", "rollout: {paused: yes}", "rollout: {}", "rollout:\n  canary: 1", "rollout:\n  # first\n  paused: true\n  canary: 2", "min_health: 1")}
	}
	r.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	switch {
	case isJSON && r.IntN(2) == 0:
		return "{" + strings.Join(fields, pick(r, ",", ",\n\t")) + "}", true
	case isJSON:
		for _, field := range fields {
			text += "\n  " + field + "," + r.comment("//")
		}
		return "{" + text + "\n}\n", false
	}
	text = pick(r, "", "---\n", "# top\n\n")
	for _, field := range fields {
		text += field
		if !strings.HasPrefix(field, "manifest") {
			text += r.comment("#")
		}
		text += "\n" + pick(r, "", "\n", strings.TrimSpace(r.comment("#"))+"\n")
	}
	return pick(r, text, strings.TrimRight(text, "\n")), false
}

var note = regexp.MustCompile(`note\d+`)

func wantComments(t *testing.T, old string, edited []byte) {
	t.Helper()
	text, _, _ := decode(edited)
	if !slices.Equal(note.FindAllString(old, -1), note.FindAllString(text, -1)) {
		t.Fatalf("comments changed from:\n%s\nto:\n%s", old, text)
	}
}

func TestAnySpecTakesAnyEditAndKeepsTheRest(t *testing.T) {
	for seed := range uint64(200) {
		r := &typist{Rand: rand.New(rand.NewPCG(seed, 0))}
		text, plain := r.spec()
		data := []byte(text)
		if !plain {
			data = r.save(text)
		}
		set := parseSpec(t, data)
		for range 4 {
			want, change := meaning(set.Parsed), Change(nil)
			switch r.IntN(4) {
			case 0:
				want.Disabled = !want.Disabled
				change = Disabled(want.Disabled)
			case 1:
				want.Rollout.Paused = !want.Rollout.Paused
				change = Paused(want.Rollout.Paused)
			case 2:
				want.Replicas = r.IntN(200)
				change = Replicas(want.Replicas)
			default:
				want.Manifest = *parseManifest(t, r.manifest())
				change = Revision(blueprint.New(want.Manifest, nil))
			}
			edited, err := change(set)
			if err != nil {
				t.Fatalf("seed %d: %v in:\n%s", seed, err, set.Value)
			}
			set = parseSpec(t, edited)
			if got := meaning(set.Parsed); got.Disabled != want.Disabled || got.Rollout != want.Rollout || got.Replicas != want.Replicas ||
				got.Manifest.Revision != want.Manifest.Revision || plain && !json.Valid(edited) {
				t.Fatalf("seed %d: wanted %+v of:\n%s", seed, want, edited)
			}
			wantComments(t, text, edited)
		}
	}
}

func TestAnyLabelsTakeAnyEditAndKeepTheirComments(t *testing.T) {
	for seed := range uint64(400) {
		r := &typist{Rand: rand.New(rand.NewPCG(seed, 1))}
		form := pick(r, [4]string{"", "%s=%q", "\n", ""}, [4]string{"", "%s = %q,", "\n", ""}, [4]string{"---\n", "%s: %q", "\n", ""},
			[4]string{"{\n", "  %q: %q,", "\n", "}"}, [4]string{"{", "%s: %q,", "\n ", "}"})
		text, wanted := form[0], labels.Set{}
		for _, key := range []string{"role", "rack", "a.b/c", "r"} {
			if key == "role" || r.IntN(2) == 0 {
				text += fmt.Sprintf(form[1], key, pick(r, "web", "07", "a, b # c")) + r.comment("#") + form[2]
			}
			if r.IntN(2) == 0 {
				wanted[key] = pick(r, "web", "07", "", "no", "a, b", `C:\"x'`, "null", "é\n")
			}
		}
		text += form[3]
		old := r.save(text)
		if _, err := labels.ParseSet(old); err != nil {
			t.Fatalf("seed %d: %v in:\n%s", seed, err, text)
		}
		edited := Labels(old, wanted)
		if got, err := labels.ParseSet(edited); err != nil || !maps.Equal(got, wanted) {
			t.Fatalf("seed %d: wanted %v, and got %v from:\n%s", seed, wanted, err, edited)
		}
		wantComments(t, text, edited)
	}
}
