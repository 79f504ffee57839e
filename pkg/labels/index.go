package labels

import (
	"cmp"
	"maps"
	"slices"
)

// Index holds the labels of many things, such as nodes by name, and finds those that a selector matches.
// Any number of goroutines may call Select at once, but Put and Delete must run alone.
type Index[K cmp.Ordered] struct {
	slots   map[K]slot
	entries []entry[K] // by slot
	free    []slot
	columns map[string]column // by label key; none is empty
}

// A slot numbers an entry, so that a posting spends four bytes on it whatever K is.
type slot uint32

type entry[K cmp.Ordered] struct {
	id  K
	set Set
}

// A column is the inverted index of one label key. Each posting is sorted, and none is empty.
type column map[string][]slot // by label value

// NewIndex returns an empty index.
func NewIndex[K cmp.Ordered]() *Index[K] {
	return &Index[K]{slots: map[K]slot{}, columns: map[string]column{}}
}

// Put sets the labels of id, and reports whether id is new or its labels differ from before.
// The index keeps set without copying it, so the caller must not change it afterwards.
func (x *Index[K]) Put(id K, set Set) (changed bool) {
	at, known := x.slots[id]
	if !known {
		at = x.allocate()
		x.slots[id] = at
	}
	old := x.entries[at].set
	x.entries[at] = entry[K]{id, set}
	if known && maps.Equal(old, set) {
		return false
	}
	x.repost(at, old, set)
	return true
}

// Delete forgets id, and reports whether it was there.
func (x *Index[K]) Delete(id K) (changed bool) {
	at, known := x.slots[id]
	if !known {
		return false
	}
	x.repost(at, x.entries[at].set, nil)
	x.entries[at] = entry[K]{}
	x.free = append(x.free, at)
	delete(x.slots, id)
	return true
}

func (x *Index[K]) allocate() slot {
	if last := len(x.free) - 1; last >= 0 {
		at := x.free[last]
		x.free = x.free[:last]
		return at
	}
	x.entries = append(x.entries, entry[K]{})
	return slot(len(x.entries) - 1)
}

// repost moves a slot between the postings of the labels that differ.
func (x *Index[K]) repost(at slot, old, set Set) {
	for key, value := range old {
		if now, ok := set[key]; ok && now == value {
			continue
		}
		c := x.columns[key]
		i, _ := slices.BinarySearch(c[value], at)
		c[value] = slices.Delete(c[value], i, i+1)
		if len(c[value]) == 0 {
			delete(c, value)
		}
		if len(c) == 0 {
			delete(x.columns, key)
		}
	}
	for key, value := range set {
		if was, ok := old[key]; ok && was == value {
			continue
		}
		c := x.columns[key]
		if c == nil {
			c = column{}
			x.columns[key] = c
		}
		i, _ := slices.BinarySearch(c[value], at)
		c[value] = slices.Insert(c[value], i, at)
	}
}

// Select returns the ids whose labels match, sorted. It looks only at those that pass the selector's
// narrowest term. A selector that requires no label, such as az!=a or !gpu, looks at all.
func (x *Index[K]) Select(selector Selector) []K {
	candidates := maps.Values(x.slots)
	if selector.root != nil {
		if postings, _, ok := x.narrow(selector.root, len(x.slots)); ok {
			candidates = slices.Values(slices.Concat(postings...))
		}
	}
	var ids []K
	for at := range candidates {
		if e := &x.entries[at]; selector.Matches(e.set) {
			ids = append(ids, e.id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids) // the postings of two alternatives can share a slot
}

// narrow returns postings that hold every match of the clause and their total size, if that is under limit.
func (x *Index[K]) narrow(c *clause, limit int) (best [][]slot, size int, ok bool) {
	size = limit
	// Listed values first: they are cheap to look up, and a small result spares the walk over a key's values.
	for _, listed := range []bool{true, false} {
		for i := range c.rules {
			if r := &c.rules[i]; r.required && (r.kind == oneOf) == listed {
				if postings, n, found := x.columns[r.key].narrow(r, size); found {
					best, size, ok = postings, n, true
				}
			}
		}
	}
	for _, alternatives := range c.choices {
		if postings, n, found := x.narrowChoice(alternatives, size); found {
			best, size, ok = postings, n, true
		}
	}
	return best, size, ok
}

func (x *Index[K]) narrowChoice(alternatives choice, limit int) (all [][]slot, size int, ok bool) {
	for _, alternative := range alternatives {
		postings, n, found := x.narrow(alternative, limit-size)
		if !found {
			return nil, 0, false
		}
		all, size = append(all, postings...), size+n
	}
	return all, size, true
}

// narrow returns the postings of the values that a rule allows.
func (c column) narrow(r *rule, limit int) (postings [][]slot, size int, ok bool) {
	values := slices.Values(r.values)
	if r.kind != oneOf {
		if len(c) > limit {
			return nil, 0, false
		}
		values = maps.Keys(c)
	}
	for value := range values {
		if posting := c[value]; len(posting) > 0 && r.allows(value) {
			postings, size = append(postings, posting), size+len(posting)
		}
	}
	return postings, size, size < limit
}
