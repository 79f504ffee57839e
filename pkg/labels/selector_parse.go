package labels

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	kube "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

const maxSelectorBytes = 16 << 10

// ParseSelector reads a selector of up to 16 KiB in Kubernetes' grammar: terms split by commas, all of which
// must hold. A term is k=v, k==v, k!=v, k in (a,b), k notin (a,b), k, !k, k>1 or k<1.
// Blank text matches everything, and so does the Selector returned with an error: do not use that one.
func ParseSelector(text string) (Selector, error) {
	if len(text) > maxSelectorBytes {
		return Selector{}, fmt.Errorf("the selector is %d bytes, over the limit of 16 KiB: give the nodes one label and select that", len(text))
	}
	// The library takes a NUL for the end, and would drop every term after it.
	if strings.ContainsRune(text, 0) {
		return Selector{}, errors.New("the selector holds a NUL character: remove it")
	}
	requirements, err := kube.ParseToRequirements(text)
	if err != nil {
		return Selector{}, diagnose(text)
	}
	if len(requirements) == 0 {
		return Selector{}, nil
	}
	var parsed clause
	for i := range requirements {
		r := ruleFor(&requirements[i])
		parsed.terms = append(parsed.terms, term{text: requirements[i].String(), rule: r})
		parsed.rules = append(parsed.rules, r)
	}
	parsed.rules = conjoin(parsed.rules)
	return Selector{&parsed}, nil
}

func ruleFor(requirement *kube.Requirement) rule {
	key, values := requirement.Key(), slices.Sorted(slices.Values(requirement.ValuesUnsorted()))
	switch requirement.Operator() {
	case selection.Exists:
		return rule{key: key, required: true}
	case selection.DoesNotExist:
		return rule{key: key, kind: oneOf}
	case selection.NotEquals, selection.NotIn:
		return rule{key: key, values: values}
	case selection.GreaterThan:
		bound, _ := integer(values[0])
		if bound == math.MaxInt64 {
			return rule{key: key, required: true, kind: number, min: 1, max: 0}
		}
		return rule{key: key, required: true, kind: number, min: bound + 1, max: math.MaxInt64}
	case selection.LessThan:
		bound, _ := integer(values[0]) // never negative: the grammar has no leading minus
		return rule{key: key, required: true, kind: number, min: math.MinInt64, max: bound - 1}
	default:
		return rule{key: key, required: true, kind: oneOf, values: values}
	}
}

// mistakes are tried in order on a term that does not parse. The library's own errors speak of
// tokens and regular expressions, and do not say which term they mean.
var mistakes = []struct {
	shape  *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`["'“”‘’]`), "remove the quotes"},
	{regexp.MustCompile(`>=|<=|=>|=<`), "there is no >= or <=: for 64 or more, write key>63"},
	{regexp.MustCompile(`<>`), "write key!=value"},
	{regexp.MustCompile(`(?i)\|| or `), "a selector has no \"or\": write key in (a,b), or list alternatives under node_affinity"},
	{regexp.MustCompile(`(?i)[&;]| and `), "join terms with a comma"},
	{regexp.MustCompile(`[*~]`), "there are no wildcards or patterns: write the key alone for any value, or key in (a,b)"},
	{regexp.MustCompile(`^[^=]*:`), "write key=value, with = and not a colon"},
	{regexp.MustCompile(`\([^)]*$|^[^(]*\)`), "its brackets do not pair: write key in (a,b)"},
	{regexp.MustCompile(`^!.*[=<>(]`), "! goes before a key alone: to exclude values, write key!=value or key notin (a,b)"},
	{regexp.MustCompile(`(?i)\s(not\s+in|!in)\b`), "write notin as one word: key notin (a,b)"},
	{regexp.MustCompile(`\s(IN|In|NOTIN|NotIn|notIn)\b|\s(not)?in\s*([^\s(]|$)|=\s*[(\[]`), "write key in (a,b) or key notin (a,b), in lower case and with round brackets"},
	{regexp.MustCompile(`[\w)]\s+[\w!][\w./-]*\s*([=<>!,)]|$|\s(not)?in\b)`), "a comma or an operator is missing: keys and values hold no spaces, and terms are joined by commas"},
	{regexp.MustCompile(`^[\w./-]+\s*[<>]`), "> and < take a whole number from 0 to 9223372036854775807, with no sign or unit"},
}

// diagnose says which term of a selector that does not parse is wrong, and how to mend it.
func diagnose(selector string) error {
	for i, text := range splitTerms(selector) {
		text = strings.Trim(text, " \t\r\n")
		if text == "" {
			return fmt.Errorf("term %d of the selector is empty: remove the extra comma", i+1)
		}
		if _, err := kube.ParseToRequirements(text); err != nil {
			return fmt.Errorf("selector term %q: %s", clip(text), adviceFor(text))
		}
	}
	return fmt.Errorf("selector %q: %s", clip(selector), adviceFor(selector))
}

func adviceFor(text string) string {
	for _, mistake := range mistakes {
		if mistake.shape.MatchString(text) {
			return mistake.advice
		}
	}
	for _, r := range text {
		if r > unicode.MaxASCII {
			return fmt.Sprintf("%#U is not allowed: use ASCII letters, digits, '-', '_' and '.'", r)
		}
	}
	return "write key=value, key!=value, key in (a,b), key notin (a,b), key, !key, key>1 or key<1; " +
		"keys and values are up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
}

func splitTerms(selector string) []string {
	var terms []string
	start, inList := 0, false
	for i, r := range selector {
		switch {
		case r == '(' || r == '[':
			inList = true
		case r == ')' || r == ']':
			inList = false
		case r == ',' && !inList:
			terms = append(terms, selector[start:i])
			start = i + 1
		}
	}
	return append(terms, selector[start:])
}
