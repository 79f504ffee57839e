package labels

import (
	"maps"
	"slices"
)

// Overlap reports whether any label set satisfies both selectors, and if so returns one. The answer is exact.
// The same selectors always give the same example, and no label can be dropped from it.
//
// When each selector holds at most one [Any], the cost is at worst the product of their numbers of
// alternatives. Each further Any can multiply it again.
func Overlap(a, b Selector) (example Set, ok bool) {
	both := All(a, b).root
	if both == nil {
		return Set{}, true
	}
	s := search{assumed: map[string]*rule{}}
	if !s.admits(both) || !s.try(both, nil) {
		return nil, false
	}
	example = Set{}
	for key, r := range s.assumed {
		if r.required {
			example[key] = r.example()
		}
	}
	shrink(example, both)
	return example, true
}

// A search picks one alternative from each choice, and backtracks when the picks contradict each other.
type search struct {
	assumed map[string]*rule // by key; each is satisfiable, and keys are independent
}

// admits reports whether the clause's rules, leaving its choices aside, agree with what is assumed.
func (s *search) admits(c *clause) bool {
	for i := range c.rules {
		r := &c.rules[i]
		if known := s.assumed[r.key]; known == nil && !r.satisfiable() || known != nil && !known.compatible(r) {
			return false
		}
	}
	return true
}

// try assumes an admitted clause and settles its choices and the open ones. If it fails it assumes nothing new.
func (s *search) try(c *clause, open []choice) bool {
	before := make([]*rule, len(c.rules))
	for i := range c.rules {
		r := &c.rules[i]
		before[i] = s.assumed[r.key]
		if before[i] != nil {
			r = new(before[i].and(r))
		}
		s.assumed[r.key] = r
	}
	if s.settle(slices.Concat(c.choices, open)) {
		return true
	}
	for i, r := range before {
		if r == nil {
			delete(s.assumed, c.rules[i].key)
		} else {
			s.assumed[r.key] = r
		}
	}
	return false
}

// settle narrows the open choices, in place, to their admitted alternatives, then branches on the shortest.
func (s *search) settle(open []choice) bool {
	if len(open) == 0 {
		return true
	}
	shortest := 0
	for i, alternatives := range open {
		var admitted choice
		for _, alternative := range alternatives {
			if s.admits(alternative) {
				admitted = append(admitted, alternative)
			}
		}
		if len(admitted) == 0 {
			return false
		}
		open[i] = admitted
		if len(admitted) < len(open[shortest]) {
			shortest = i
		}
	}
	alternatives := open[shortest]
	rest := slices.Delete(open, shortest, shortest+1)
	return slices.ContainsFunc(alternatives, func(c *clause) bool { return s.try(c, rest) })
}

// shrink drops the labels that the example can do without: another alternative than the one picked may ask for fewer.
func shrink(example Set, c *clause) {
	spare := maps.Clone(example)
	for _, r := range c.rules {
		if r.required {
			delete(spare, r.key)
		}
	}
	keys := slices.Sorted(maps.Keys(spare))
	for before := -1; before != len(example); {
		before = len(example)
		keys = slices.DeleteFunc(keys, func(key string) bool {
			delete(example, key)
			if c.matches(example) {
				return true
			}
			example[key] = spare[key]
			return false
		})
	}
}
