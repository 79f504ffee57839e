package mirror

import (
	"sort"
	"unsafe"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// roster is a list of keys, in order, with their indexes. The keys lie end to
// end in one buffer: a million of them then cost the collector nothing.
type roster struct {
	text    []byte
	entries []rosterEntry
}

type rosterEntry struct {
	end   int
	index kv.Index
}

type stamp struct {
	key   string
	index kv.Index
}

func (r *roster) len() int { return len(r.entries) }

// at returns the i-th key. Keeping it keeps the whole roster's text in memory.
func (r *roster) at(i int) stamp {
	start := 0
	if i > 0 {
		start = r.entries[i-1].end
	}
	key := r.text[start:r.entries[i].end]
	// The bytes never change: a roster is only appended to.
	return stamp{unsafe.String(unsafe.SliceData(key), len(key)), r.entries[i].index}
}

func (r *roster) all(yield func(stamp) bool) {
	for i := range r.entries {
		if !yield(r.at(i)) {
			return
		}
	}
}

// add takes a key that sorts after all the others.
func (r *roster) add(s stamp) {
	r.text = append(r.text, s.key...)
	r.entries = append(r.entries, rosterEntry{len(r.text), s.index})
}

// index returns a key's index, or zero.
func (r *roster) index(key string) kv.Index {
	if i := sort.Search(r.len(), func(i int) bool { return r.at(i).key >= key }); i < r.len() && r.at(i).key == key {
		return r.entries[i].index
	}
	return 0
}
