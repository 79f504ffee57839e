package labels

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	kube "k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
)

func parse(t rapid.TB, text string) Selector {
	t.Helper()
	s, err := ParseSelector(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func anyOf(t rapid.TB, texts ...string) Selector {
	t.Helper()
	selectors := make([]Selector, len(texts))
	for i, text := range texts {
		selectors[i] = parse(t, text)
	}
	return Any(selectors...)
}

var (
	testKeys    = []string{"a", "b"}
	namedValues = []string{"", "x", "0", "1", "01", "2"}
	// Every text behaves like one of these under generated selectors, whose bounds are 0 to 2.
	everyValue = append([]string{"other", "-1", "00", "001", "02", "3"}, namedValues...)
)

func drawSelectorText(t *rapid.T) string {
	value := rapid.SampledFrom(namedValues)
	terms := make([]string, rapid.IntRange(1, 3).Draw(t, "terms"))
	for i := range terms {
		key := rapid.SampledFrom(testKeys).Draw(t, "key")
		switch op := rapid.SampledFrom([]string{"!=", " notin ", " in ", ">", "<", "=", "==", "", "!"}).Draw(t, "op"); op {
		case "", "!":
			terms[i] = op + key
		case ">", "<":
			terms[i] = key + op + rapid.SampledFrom([]string{"0", "1", "2", "02"}).Draw(t, "bound")
		case " in ", " notin ":
			terms[i] = key + op + "(" + strings.Join(rapid.SliceOfN(value, 1, 4).Draw(t, "values"), ",") + ")"
		default:
			terms[i] = key + op + value.Draw(t, "value")
		}
	}
	return strings.Join(terms, ",")
}

// drawSelector returns a selector, and its meaning as worked out by apimachinery and plain logic.
func drawSelector(t *rapid.T, depth int) (Selector, func(Set) bool) {
	shape := rapid.SampledFrom([]string{"text", "any", "all"}).Draw(t, "shape")
	if depth == 0 || shape == "text" {
		text := drawSelectorText(t)
		reference, err := kube.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return parse(t, text), func(set Set) bool { return reference.Matches(kube.Set(set)) }
	}
	parts := make([]Selector, rapid.SampledFrom([]int{2, 3, 1, 0}).Draw(t, "parts"))
	meanings := make([]func(Set) bool, len(parts))
	for i := range parts {
		parts[i], meanings[i] = drawSelector(t, depth-1)
	}
	someIs := func(set Set, want bool) bool {
		return slices.ContainsFunc(meanings, func(meaning func(Set) bool) bool { return meaning(set) == want })
	}
	if shape == "any" {
		return Any(parts...), func(set Set) bool { return someIs(set, true) }
	}
	return All(parts...), func(set Set) bool { return !someIs(set, false) }
}

func everySet() []Set {
	sets := []Set{{}}
	for _, a := range everyValue {
		sets = append(sets, Set{"a": a}, Set{"b": a})
		for _, b := range everyValue {
			sets = append(sets, Set{"a": a, "b": b})
		}
	}
	return sets
}

func TestMatchesAgreesWithKubernetes(t *testing.T) {
	sets := everySet()
	rapid.Check(t, func(t *rapid.T) {
		s, meaning := drawSelector(t, 2)
		for _, set := range sets {
			if want := meaning(set); s.Matches(set) != want || (s.Explain(set) == "") != want {
				t.Fatalf("%v on %v: Matches = %v, Explain = %q, want %v", s, set, s.Matches(set), s.Explain(set), want)
			}
		}
	})
}

func TestIntegerAgreesWithStrconv(t *testing.T) {
	for _, text := range []string{
		"", "-", "+", "7", "+7", "-7", "+-7", "-+7", "007", "-0", "1_0", "1.0", " 1", "0x1", "1/", "٣", "18446744073709551617",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "0000000000000000000000001",
	} {
		want, err := strconv.ParseInt(text, 10, 64)
		if got, ok := integer(text); ok != (err == nil) || ok && got != want {
			t.Errorf("integer(%q) = %d, %v; want %d, %v", text, got, ok, want, err)
		}
	}
}

func TestMatchesDoesNotAllocate(t *testing.T) {
	s := All(parse(t, "role in (a,b,c,d,e,f,g,h,i,web),!spot"), anyOf(t, "role>1", "rack<9"))
	if n := testing.AllocsPerRun(10, func() { s.Matches(webRack) }); n != 0 || !s.Matches(webRack) {
		t.Errorf("%v allocations, Matches = %v", n, s.Matches(webRack))
	}
}

func TestSelectorString(t *testing.T) {
	for want, s := range map[string]Selector{
		"":                           All(Selector{}, parse(t, " "), anyOf(t, "a", "")),
		"az in (a,b),role=web":       parse(t, "role = web, az in (b, a)"),
		"role=web,((gpu,n>1) or !a)": All(parse(t, "role=web"), anyOf(t, "gpu,n>1", "!a")),
		"(nothing)":                  Any(),
	} {
		if got := s.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestExplain(t *testing.T) {
	node := Set{"role": "db", "mem": "64G", "gpu": "", "note": "a\nb"}
	for want, s := range map[string]Selector{
		"needs role=web, but role is db":                            parse(t, "gpu,role=web"),
		"needs az in (a,b), but az is not set":                      parse(t, "az in (a,b)"),
		"needs !gpu, but gpu is empty":                              parse(t, "!gpu"),
		"needs mem>32, but mem is 64G, which is not a whole number": parse(t, "mem>32"),
		`needs note=a, but note is "a\nb"`:                          parse(t, "note=a"),
		"matches none of 2 alternatives (needs role=a, but role is db; or needs role=b, but role is db)": anyOf(t, "role=a", "role=b"),
	} {
		if got := s.Explain(node); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestParseSelectorSaysWhatToDo(t *testing.T) {
	for text, want := range map[string]string{
		"a=1,":                         "term 2 of the selector is empty",
		`az in (a,b),role="web"`:       `term "role=\"web\"": remove the quotes`,
		"mem>=64":                      "write key>63",
		"mem>64G":                      "whole number",
		"mem>-1":                       "whole number",
		"a=1 || b=2":                   "node_affinity",
		"a=1 AND b=2":                  "with a comma",
		"a=1 b=2":                      "a comma or an operator is missing",
		"a=1\nb=2":                     "a comma or an operator is missing",
		"role: web":                    "not a colon",
		"host=web*":                    "no wildcards",
		"az in (a,b":                   "brackets do not pair",
		"az in [a,b]":                  "round brackets",
		"az IN (a)":                    "lower case",
		"az not in (a)":                "one word",
		"!role=web":                    "key!=value",
		"role=wéb":                     "U+00E9",
		"a=" + strings.Repeat("x", 64): "up to 63",
		"a=1\x00,b=2":                  "NUL",
		strings.Repeat("a", 16<<10+1):  "limit of 16 KiB",
	} {
		if _, err := ParseSelector(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseSelector(%q): got %v, want %q", clip(text), err, want)
		}
	}
	if s := parse(t, strings.Repeat("a,", 8<<10-1)+"ab"); !s.Matches(Set{"a": "", "ab": ""}) {
		t.Error("a selector of exactly 16 KiB does not match")
	}
}

func BenchmarkMatches(b *testing.B) {
	s := parse(b, "role in (db,web),rack<9,!spot")
	for b.Loop() {
		s.Matches(webRack)
	}
}
