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
	ends    []uint32
	indexes []kv.Index
}

// newRoster has room for exactly some keys, whose lengths add up to textBytes.
func newRoster(keys, textBytes int) roster {
	return roster{text: make([]byte, 0, textBytes), ends: make([]uint32, 0, keys), indexes: make([]kv.Index, 0, keys)}
}

type stamp struct {
	key   string
	index kv.Index
}

func (r *roster) len() int { return len(r.ends) }

// at returns the i-th key. Keeping it keeps the whole roster's text in memory.
func (r *roster) at(i int) stamp {
	var start uint32
	if i > 0 {
		start = r.ends[i-1]
	}
	key := r.text[start:r.ends[i]]
	// The bytes never change: a roster is only appended to.
	return stamp{unsafe.String(unsafe.SliceData(key), len(key)), r.indexes[i]}
}

func (r *roster) all(yield func(stamp) bool) {
	for i := range r.len() {
		if !yield(r.at(i)) {
			return
		}
	}
}

// add takes a key that sorts after all the others.
func (r *roster) add(s stamp) {
	r.text = append(r.text, s.key...)
	r.ends = append(r.ends, uint32(len(r.text))) //nolint:gosec // The keys are those of one reply.
	r.indexes = append(r.indexes, s.index)
}

// index returns a key's index, or zero.
func (r *roster) index(key string) kv.Index {
	if i := sort.Search(r.len(), func(i int) bool { return r.at(i).key >= key }); i < r.len() && r.at(i).key == key {
		return r.indexes[i]
	}
	return 0
}
