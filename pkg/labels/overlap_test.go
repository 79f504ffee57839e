package labels

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestOverlap(t *testing.T) {
	const none = "no overlap"
	// A bar splits alternatives.
	for _, c := range []struct{ a, b, want string }{
		{"", "", ""},
		{"az!=a", "!gpu", ""},
		{"role=web", "az in (b,a)", "az=a,role=web"},
		{"az=a", "az!=a", none},
		{"az", "!az", none},
		{"x=1,x=0", "", none},
		{"az", "az notin (x,x2)", "az=x3"},
		{"n>6", "n<8", "n=7"},
		{"n>6", "n<7", none},
		{"n>6,n<9", "n!=7", "n=8"},
		{"n>6,n<8", "n notin (7,07)", "n=007"},
		{"n=07", "n=7", none},
		{"n in (07,9,x)", "n<8", "n=07"},
		{"n in (6,x)", "n>6", none},
		{"n<0", "", "n=-1"},
		{"n<1", "n!=0", "n=-1"},
		{"n>9223372036854775807", "", none},
		{"n>9223372036854775806", "n!=9223372036854775807", "n=09223372036854775807"},
		{"a=1,b=1|a=2,b=2", "a=1,b=2|a=2,b=1", none},
		{"a=1,b=1|a=2,b=2", "a=1,b=2|a=2,b!=1", "a=2,b=2"},
		{"a,b,c|c", "c|d", "c=x"},
	} {
		example, ok := Overlap(anyOf(t, strings.Split(c.a, "|")...), anyOf(t, strings.Split(c.b, "|")...))
		got := example.String()
		if !ok {
			got = none
		}
		if got != c.want {
			t.Errorf("Overlap(%q, %q) gives %q, want %q", c.a, c.b, got, c.want)
		}
	}
}

// checkOverlap holds Overlap to its contract, given the truth about which sets match both selectors.
func checkOverlap(t rapid.TB, a, b Selector, both func(Set) bool, candidates []Set) {
	example, ok := Overlap(a, b)
	if _, reversed := Overlap(b, a); reversed != ok {
		t.Fatalf("%v and %v: the order matters", a, b)
	}
	if !ok {
		if i := slices.IndexFunc(candidates, both); i >= 0 {
			t.Fatalf("%v and %v: no overlap, but %v matches both", a, b, candidates[i])
		}
		return
	}
	if again, _ := Overlap(a, b); !both(example) || !maps.Equal(example, again) {
		t.Fatalf("%v and %v: the example %v is wrong, or differs from the next, %v", a, b, example, again)
	}
	for key := range example {
		smaller := maps.Clone(example)
		delete(smaller, key)
		if both(smaller) {
			t.Fatalf("%v and %v: the example %v does not need %s", a, b, example, key)
		}
	}
}

func TestOverlapAgreesWithBruteForce(t *testing.T) {
	sets := everySet()
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawSelector(t, 2)
		b, inB := drawSelector(t, 2)
		checkOverlap(t, a, b, func(set Set) bool { return inA(set) && inB(set) }, sets)
	})
}

func FuzzOverlap(f *testing.F) {
	f.Add("a>0,a<2", "a notin (1,01)")
	f.Add("a=1,b=1|a=2,b=2|!a", "a=1,b=2|a in (2,x),b!=1")
	f.Add("a<0|b>9223372036854775807", "a,b==")
	sets := everySet()
	f.Fuzz(func(t *testing.T, left, right string) {
		var sides [2]Selector
		for i, text := range []string{left, right} {
			var alternatives []Selector
			for part := range strings.SplitSeq(text, "|") {
				s, err := ParseSelector(part)
				if err != nil {
					return
				}
				if again := parse(t, s.String()); again.String() != s.String() {
					t.Fatalf("%v reads back as %v", s, again)
				}
				alternatives = append(alternatives, s)
			}
			sides[i] = Any(alternatives...)
		}
		checkOverlap(t, sides[0], sides[1], func(set Set) bool { return sides[0].Matches(set) && sides[1].Matches(set) }, sets)
	})
}

// atLimit returns 16 KiB of affinity terms.
func atLimit(t rapid.TB, format string) Selector {
	var texts []string
	for size := 0; size < maxSelectorBytes; size += len(texts[len(texts)-1]) {
		texts = append(texts, fmt.Sprintf(format, len(texts)))
	}
	return anyOf(t, texts...)
}

var largePairs = []struct {
	name, a, b string
	overlap    bool
}{
	{"distinct hosts", "h=a%d", "h=b%d", false},
	{"every pair tried", "h=%d,k%[1]d,z", "h=%d,!z", false},
	{"ranges", "n>9%d", "n<9,k%d", false},
	{"distinct keys", "a%d", "b%d", true},
}

func TestOverlapAtTheSizeLimit(t *testing.T) {
	for _, c := range largePairs {
		if _, ok := Overlap(atLimit(t, c.a), atLimit(t, c.b)); ok != c.overlap {
			t.Errorf("%s: got %v", c.name, ok)
		}
	}
}

func BenchmarkOverlap(b *testing.B) {
	for _, c := range largePairs {
		b.Run(c.name, func(b *testing.B) {
			left, right := atLimit(b, c.a), atLimit(b, c.b)
			for b.Loop() {
				Overlap(left, right)
			}
		})
	}
}
