package labels

import (
	"fmt"
	"slices"
	"strings"
)

// Selector is a condition on a label [Set]. It is immutable, cheap to copy and safe for concurrent use.
// The zero Selector matches everything.
type Selector struct {
	root *clause
}

// A clause holds when all its terms do, and one alternative of each of its choices.
type clause struct {
	terms   []term // as written, for people
	rules   []rule // the terms, and what the choices imply, merged by key, for deciding
	choices []choice
}

// A choice is a list of alternatives. None is nil.
type choice []*clause

// A term is one comma-separated part of a selector.
type term struct {
	text string
	rule rule
}

// All returns a selector that matches when every one of the given selectors does.
// With none it matches everything.
func All(selectors ...Selector) Selector {
	var all clause
	for _, s := range selectors {
		if s.root != nil {
			all.terms = append(all.terms, s.root.terms...)
			all.rules = append(all.rules, s.root.rules...)
			all.choices = append(all.choices, s.root.choices...)
		}
	}
	if len(all.terms) == 0 && len(all.choices) == 0 {
		return Selector{}
	}
	all.rules = conjoin(all.rules)
	return Selector{&all}
}

// Any returns a selector that matches when at least one of the given selectors does.
// With none it matches nothing.
func Any(selectors ...Selector) Selector {
	if len(selectors) == 1 {
		return selectors[0]
	}
	alternatives := make(choice, len(selectors))
	for i, s := range selectors {
		if s.root == nil {
			return Selector{}
		}
		alternatives[i] = s.root
	}
	return Selector{&clause{rules: alternatives.implied(), choices: []choice{alternatives}}}
}

// implied returns rules that hold whichever alternative does: "host=a or host=b,gpu" implies "host in (a,b)".
// They let a long choice reject most label sets, and most other selectors, in one step.
func (c choice) implied() []rule {
	listed := map[string][][]string{}
	for _, alternative := range c {
		for _, r := range alternative.rules {
			if r.required && r.kind == oneOf {
				listed[r.key] = append(listed[r.key], r.values)
			}
		}
	}
	var rules []rule
	for key, lists := range listed {
		if len(lists) == len(c) {
			values := slices.Concat(lists...)
			slices.Sort(values)
			rules = append(rules, rule{key: key, required: true, kind: oneOf, values: slices.Compact(values)})
		}
	}
	return conjoin(rules)
}

// Matches reports whether the labels satisfy the selector. It does not allocate.
func (s Selector) Matches(set Set) bool {
	return s.root == nil || s.root.matches(set)
}

func (c *clause) matches(set Set) bool {
	for i := range c.rules {
		if !c.rules[i].matches(set) {
			return false
		}
	}
	for _, alternatives := range c.choices {
		if !alternatives.matches(set) {
			return false
		}
	}
	return true
}

func (c choice) matches(set Set) bool {
	for _, alternative := range c {
		if alternative.matches(set) {
			return true
		}
	}
	return false
}

// String returns the selector for people to read; it is empty for one that has no terms.
// [ParseSelector] reads it back unless it holds a choice made by [Any], which prints as "(a or b)".
func (s Selector) String() string {
	if s.root == nil {
		return ""
	}
	return strings.Join(s.root.parts(), ",")
}

func (c *clause) parts() []string {
	parts := make([]string, 0, len(c.terms)+len(c.choices))
	for _, t := range c.terms {
		parts = append(parts, t.text)
	}
	for _, alternatives := range c.choices {
		parts = append(parts, alternatives.text())
	}
	return parts
}

func (c choice) text() string {
	if len(c) == 0 {
		return "(nothing)"
	}
	texts := make([]string, len(c))
	for i, alternative := range c {
		parts := alternative.parts()
		texts[i] = strings.Join(parts, ",")
		if len(parts) > 1 {
			texts[i] = "(" + texts[i] + ")"
		}
	}
	return "(" + strings.Join(texts, " or ") + ")"
}

// Explain returns "" if the labels satisfy the selector. Otherwise it names the first term that fails and
// what the labels have instead, such as "needs role=web, but role is db". The wording may change.
func (s Selector) Explain(set Set) string {
	if s.Matches(set) {
		return ""
	}
	return s.root.explain(set)
}

func (c *clause) explain(set Set) string {
	for i := range c.terms {
		if t := &c.terms[i]; !t.rule.matches(set) {
			return t.explain(set)
		}
	}
	for _, alternatives := range c.choices {
		if !alternatives.matches(set) {
			return alternatives.explain(set)
		}
	}
	return ""
}

func (c choice) explain(set Set) string {
	if len(c) == 0 {
		return "needs one of an empty list of alternatives"
	}
	const shown = 3
	var reasons []string
	for _, alternative := range c[:min(len(c), shown)] {
		reasons = append(reasons, alternative.explain(set))
	}
	if len(c) > shown {
		reasons = append(reasons, fmt.Sprintf("one of %d more", len(c)-shown))
	}
	return fmt.Sprintf("matches none of %d alternatives (%s)", len(c), strings.Join(reasons, "; or "))
}

func (t *term) explain(set Set) string {
	value, present := set[t.rule.key]
	has := quoteIfUnclear(clip(value))
	switch _, isNumber := integer(value); {
	case !present:
		has = "not set"
	case value == "":
		has = "empty"
	case t.rule.kind == number && !isNumber:
		has += ", which is not a whole number"
	}
	return fmt.Sprintf("needs %s, but %s is %s", clip(t.text), t.rule.key, has)
}
