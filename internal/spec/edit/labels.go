package edit

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

// Labels returns a value that holds the wanted labels, given the old value, which
// is nil if there is none. Plain JSON is written compactly, as P2 does. Any other
// form is edited in place or, failing that, becomes JSON below its comments.
func Labels(old []byte, wanted labels.Set) []byte {
	compact, _ := json.Marshal(wanted) // a map of strings always encodes
	if len(wanted) == 0 {
		compact = []byte("{}")
	}
	have, err := labels.ParseSet(old)
	if err == nil && maps.Equal(have, wanted) {
		return old
	}
	if err != nil || json.Valid(old) {
		return compact
	}
	text, ending, _ := decode(old) // it has just been parsed
	for _, form := range []labelForm{{putPair, dropPair}, {putInMap, dropFromMap}} {
		value := ending.encode(form.edit(text, have, wanted))
		if got, err := labels.ParseSet(value); err == nil && maps.Equal(got, wanted) {
			return value
		}
	}
	var comments strings.Builder
	for _, match := range quoteOrComment.FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			comments.WriteString(match[1] + "\n")
		}
	}
	return ending.encode(comments.String() + string(compact))
}

var quoteOrComment = regexp.MustCompile(`(?m)"[^"\n]*"|'[^'\n]*'|(?:^|[ \t])(#.*|//.*|/\*(?s:.*?)\*/)`)

// labelForm is one of the ways to write labels.
type labelForm struct {
	put  func(text, key, value string) string
	drop func(text, key string) string
}

func (f labelForm) edit(text string, have, wanted labels.Set) string {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if value, ok := have[key]; !ok || value != wanted[key] {
			text = f.put(text, key, wanted[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(have)) {
		if _, ok := wanted[key]; !ok {
			text = f.drop(text, key)
		}
	}
	return text
}

func putInMap(text, key, value string) string {
	if candidates := put(text, []string{key}, textNode(value)); len(candidates) > 0 {
		return candidates[0]
	}
	return text
}

func dropFromMap(text, key string) string { return drop(text, []string{key}) }

// pairOrComment matches comments too, so that a pair inside one is passed over.
var pairOrComment = regexp.MustCompile(`(?:#|//).*|("[^"\n]*"|'[^'\n]*'|[^\s=,]+)[ \t]*=(?:[ \t]*("[^"\n]*"|'[^'\n]*'|[^\s,#]+))?`)

func scanPairs(text string) mapping {
	m := mapping{text: text}
	for _, at := range pairOrComment.FindAllStringSubmatchIndex(text, -1) {
		if at[2] >= 0 {
			f := field{name: strings.Trim(text[at[2]:at[3]], `"'`), key: at[0], from: at[1], to: at[1]}
			if at[4] >= 0 {
				f.from = at[4]
			}
			m.fields = append(m.fields, f)
		}
	}
	return m
}

func putPair(text, key, value string) string {
	m, pair := scanPairs(text), labels.Set{key: value}.String()
	if f, found := m.find(key); found {
		return text[:f.key] + pair + text[f.to:]
	}
	if len(m.fields) == 0 {
		return text
	}
	last := m.fields[len(m.fields)-1]
	if indent, ownLine := m.indent(last); ownLine && strings.Contains(text, "\n") {
		return addLines(text, last.to, indent+pair)
	}
	return text[:last.to] + "," + pair + text[last.to:]
}

var (
	commaAfter  = regexp.MustCompile(`^[ \t]*,[ \t]*`)
	commaBefore = regexp.MustCompile(`[ \t]*,[ \t]*$`)
)

func dropPair(text, key string) string {
	f, found := scanPairs(text).find(key)
	if !found {
		return text
	}
	if comma := commaBefore.FindString(text[:f.key]); comma != "" {
		return cut(text, f.key-len(comma), f.to)
	}
	return cut(text, f.key, past(commaAfter, text, f.to))
}
