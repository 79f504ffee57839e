package labels

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// A rule is all that a conjunction of terms asks of one key. Rules and their slices never change once made.
type rule struct {
	key      string
	required bool // the key may not be absent
	kind     ruleKind
	values   []string // sorted; those allowed for oneOf, else those excluded
	min, max int64    // inclusive, for number
}

// ruleKind says which values a key may have when it is present.
type ruleKind uint8

const (
	anyText ruleKind = iota
	number           // always required
	oneOf            // with no values, the key must be absent
)

func (r *rule) allows(value string) bool {
	if r.kind == number {
		if n, ok := integer(value); !ok || n < r.min || n > r.max {
			return false
		}
	}
	return contains(r.values, value) == (r.kind == oneOf)
}

func (r *rule) matches(set Set) bool {
	value, present := set[r.key]
	if !present {
		return !r.required
	}
	return r.allows(value)
}

// compatible reports whether one label set can satisfy both rules, which are about the same key.
func (r *rule) compatible(other *rule) bool {
	if !r.required && !other.required {
		return true
	}
	a, b := narrowerFirst(r, other)
	switch {
	case a.kind == oneOf:
		return slices.ContainsFunc(a.values, b.allows)
	case a.kind == number && b.kind == number:
		return max(a.min, b.min) <= min(a.max, b.max)
	case a.kind == number:
		// Exclusions cannot exhaust a range: 7, 07 and 007 are different texts for one number.
		return a.min <= a.max
	}
	return true
}

func (r *rule) satisfiable() bool { return r.compatible(&rule{}) }

// and returns the rule that holds exactly when both do.
func (r *rule) and(other *rule) rule {
	a, b := narrowerFirst(r, other)
	both := *a
	both.required = a.required || b.required
	if a.kind == oneOf {
		both.values = slices.DeleteFunc(slices.Clone(a.values), func(v string) bool { return !b.allows(v) })
		return both
	}
	both.values = union(a.values, b.values)
	if b.kind == number {
		both.min, both.max = max(a.min, b.min), min(a.max, b.max)
	}
	return both
}

func narrowerFirst(a, b *rule) (narrower, wider *rule) {
	if b.kind > a.kind || b.kind == a.kind && len(b.values) < len(a.values) {
		return b, a
	}
	return a, b
}

// example returns a value that a required, satisfiable rule allows.
func (r *rule) example() string {
	if r.kind == oneOf {
		return r.values[0]
	}
	if r.kind == anyText {
		value := "x"
		for n := 2; !r.allows(value); n++ {
			value = "x" + strconv.Itoa(n)
		}
		return value
	}
	start := min(max(0, r.min), r.max)
	for n := start; ; n++ {
		if value := strconv.FormatInt(n, 10); r.allows(value) {
			return value
		}
		if n == r.max {
			break
		}
	}
	if r.min < 0 {
		return "-1" // a selector cannot name a negative number, so none is excluded
	}
	value := strconv.FormatInt(start, 10)
	for !r.allows(value) {
		value = "0" + value
	}
	return value
}

// conjoin returns one rule for each key, sorted by key. It reorders its argument.
func conjoin(rules []rule) []rule {
	slices.SortStableFunc(rules, func(a, b rule) int { return strings.Compare(a.key, b.key) })
	var merged []rule
	for i := range rules {
		if last := len(merged) - 1; last >= 0 && merged[last].key == rules[i].key {
			merged[last] = merged[last].and(&rules[i])
		} else {
			merged = append(merged, rules[i])
		}
	}
	return merged
}

// integer reads what strconv.ParseInt(text, 10, 64) reads, but allocates no error for other text.
func integer(text string) (int64, bool) {
	digits, negative := strings.CutPrefix(text, "-")
	limit := uint64(math.MaxInt64) + 1
	if !negative {
		digits, limit = strings.TrimPrefix(text, "+"), math.MaxInt64
	}
	var n uint64
	for i := range len(digits) {
		digit := uint64(digits[i] - '0')
		if digit > 9 || n > (limit-digit)/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	if negative {
		n = -n
	}
	return int64(n), digits != ""
}

func contains(sorted []string, value string) bool {
	if len(sorted) <= 8 {
		return slices.Contains(sorted, value)
	}
	_, found := slices.BinarySearch(sorted, value)
	return found
}

// union merges two sorted lists. It may return one of them.
func union(a, b []string) []string {
	if len(b) == 0 {
		return a
	}
	if len(a) == 0 {
		return b
	}
	merged := make([]string, 0, len(a)+len(b))
	for _, value := range a {
		before, found := slices.BinarySearch(b, value)
		merged = append(merged, b[:before]...)
		if !found {
			merged = append(merged, value)
		}
		b = b[before:]
	}
	return append(merged, b...)
}
