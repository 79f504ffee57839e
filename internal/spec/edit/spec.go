package edit

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Spec is a valid spec of either kind. A daemon set's is an rc.Spec without the
// controller's own fields.
type Spec struct {
	// Value is the spec as stored, and Parsed is what Parse makes of it.
	Value  []byte
	Parsed rc.Spec
	// Parse reads a value as the set's farm would.
	Parse func(value []byte) (rc.Spec, error)
}

// Change returns the new value for a spec. If the spec is as wanted already,
// that is its old value.
type Change func(Spec) ([]byte, error)

// Disabled sets disabled.
func Disabled(disabled bool) Change {
	return setting(strconv.FormatBool(disabled), func(s *rc.Spec) { s.Disabled = disabled }, "disabled")
}

// Paused sets rollout.paused.
func Paused(paused bool) Change {
	return setting(strconv.FormatBool(paused), func(s *rc.Spec) { s.Rollout.Paused = paused }, "rollout", "paused")
}

// Replicas sets a replication controller's replicas_desired.
func Replicas(count int) Change {
	return setting(strconv.Itoa(count), func(s *rc.Spec) { s.Replicas = count }, "replicas_desired")
}

func setting(word string, mean func(*rc.Spec), path ...string) Change {
	return func(old Spec) ([]byte, error) {
		want := meaning(old.Parsed)
		mean(&want)
		return choose(old, strings.Join(path, "."),
			func(got rc.Spec) bool { return reflect.DeepEqual(got, want) },
			func(text string) []string { return put(text, path, wordNode(word)) })
	}
}

// Revision gives the spec another manifest and overrides. A manifest that is a map stays
// one if it can, and only the values that differ are rewritten.
func Revision(b *blueprint.Blueprint) Change {
	return func(old Spec) ([]byte, error) {
		want := meaning(old.Parsed)
		want.Manifest, want.Overrides = b.Manifest, b.Overrides
		right := func(got rc.Spec) bool {
			same := blueprint.New(got.Manifest, got.Overrides).Revision == b.Revision
			got.Manifest, got.Overrides = b.Manifest, b.Overrides // a map's text follows the order of its keys
			return same && reflect.DeepEqual(got, want)
		}
		return choose(old, "manifest", right, func(text string) (candidates []string) {
			for _, text := range putOverrides(text, old.Parsed.Overrides, b.Overrides) {
				candidates = append(append(candidates, text), putManifest(text, b.Manifest.Text)...)
			}
			return candidates
		})
	}
}

func putOverrides(text string, old, wanted []types.Override) []string {
	if slices.EqualFunc(old, wanted, func(a, b types.Override) bool { return a.Text == b.Text }) {
		return []string{text}
	}
	if len(wanted) == 0 {
		return []string{drop(text, []string{"overrides"})}
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, o := range wanted {
		item, _ := document.Parse([]byte(o.Text)) // it has been parsed
		list.Content = append(list.Content, item)
	}
	return put(text, []string{"overrides"}, list)
}

// meaning is a spec without its warnings, whose line numbers an edit moves.
func meaning(spec rc.Spec) rc.Spec {
	spec.Warnings = nil
	return spec
}

func choose(old Spec, name string, right func(rc.Spec) bool, candidates func(text string) []string) ([]byte, error) {
	if right(meaning(old.Parsed)) {
		return old.Value, nil
	}
	text, ending, err := decode(old.Value)
	if err != nil {
		return nil, err
	}
	for _, candidate := range candidates(text) {
		value := ending.encode(candidate)
		if edited, err := old.Parse(value); err == nil && right(meaning(edited)) {
			return value, nil
		}
	}
	return nil, fmt.Errorf("%s cannot be changed without changing something else, as happens when a YAML anchor shares it", name)
}

func putManifest(text, manifest string) (candidates []string) {
	m := scanRoot(text)
	f, found := m.find("manifest")
	if !found {
		return m.add("manifest", textNode(manifest))
	}
	indent, _ := m.indent(f)
	root, _ := document.Parse([]byte(text)) // the spec is valid
	old := child(root, "manifest")
	// A signed manifest is no document, so it goes in as a string.
	if wanted, err := document.Parse([]byte(manifest)); err == nil && old.Kind == yaml.MappingNode {
		p := patcher{text: text}
		p.patch([]string{"manifest"}, old, wanted)
		candidates = append(candidates, p.text)
		if !m.flow {
			candidates = append(candidates, m.replace(f, indented(manifest, indent+"  ")))
		}
	}
	// A block of text has no way to hold a carriage return, or several line ends at its close.
	if !m.flow && !strings.Contains(manifest, "\r") && !strings.HasSuffix(manifest, "\n\n") {
		header := "|-"
		if strings.HasSuffix(manifest, "\n") {
			header = "|"
		}
		end := lineEnd(text, f.to)
		comment := text[f.to:end]
		f.to = end
		if end == len(text) {
			m.text += "\n"
		}
		candidates = append(candidates, m.replace(f, header+comment+indented(manifest, indent+"  ")))
		f.to -= len(comment)
	}
	return append(candidates, m.replace(f, quote(manifest)))
}

// indented returns each line after a line break and an indent.
func indented(text, indent string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		out.WriteByte('\n')
		if line != "" {
			out.WriteString(indent + line)
		}
	}
	return out.String()
}

func child(mapping *yaml.Node, name string) *yaml.Node {
	for key, value := range document.Pairs(mapping) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

// maxPatches bounds the work, since each patch scans the text again. A manifest
// that needs more is replaced whole.
const maxPatches = 50

// patcher turns one map into another, a value at a time.
type patcher struct {
	text    string
	patches int
}

func (p *patcher) patch(path []string, old, wanted *yaml.Node) {
	var spelling mapping
	switch {
	case p.patches > maxPatches:
	case wanted == nil:
		p.text, p.patches = drop(p.text, path), p.patches+1
	case old != nil && old.Kind == yaml.MappingNode && wanted.Kind == yaml.MappingNode && len(wanted.Content) > 0:
		for key, value := range document.Pairs(wanted) {
			p.patch(append(slices.Clone(path), key.Value), child(old, key.Value), value)
		}
		for key, value := range document.Pairs(old) {
			if child(wanted, key.Value) == nil {
				p.patch(append(slices.Clone(path), key.Value), value, nil)
			}
		}
	case old == nil || spelling.spell(old) != spelling.spell(wanted):
		if candidates := put(p.text, path, wanted); len(candidates) > 0 {
			p.text, p.patches = candidates[0], p.patches+1
		}
	}
}
