package mirror

import (
	"strings"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// ledger records which version of each key under a prefix the sink has seen.
type ledger struct {
	// listed is the last list, in key order, and index is that list's index.
	listed roster
	index  kv.Index
	// noted holds our own writes that no list has shown yet. It overrides listed.
	noted map[string]note
	// emptyAt is the last tick at which a read found no key here, or could have.
	// An index cannot say whether a reply is older than that read: a recursive
	// delete of a parent takes the index back to the last tombstone under the
	// prefix, and a sweep learns no index for keys that have no name in its reply.
	// So a reply that was awaited at that tick is no proof that a key exists.
	emptyAt uint64
}

type note struct {
	// index is zero for a delete, and replaced is then the index deleted.
	index, replaced kv.Index
	tick            uint64
}

func (l *ledger) seen(key string) kv.Index {
	if n, ok := l.noted[key]; ok {
		return n.index
	}
	return l.listed.index(key)
}

// note records a committed write, and reports whether it is news. A watch can
// be quicker than the reply to the transaction, and may have seen later changes.
func (l *ledger) note(write kv.Write, tick uint64) bool {
	seen := l.seen(write.Key)
	if write.Exists() {
		if l.index >= write.ModifyIndex || seen >= write.ModifyIndex {
			return false
		}
	} else if seen == 0 || seen != write.Replaced {
		return false
	}
	l.keep(write.Key, note{index: write.ModifyIndex, replaced: write.Replaced, tick: tick})
	return true
}

func (l *ledger) keep(key string, n note) {
	if l.noted == nil {
		l.noted = map[string]note{}
	}
	l.noted[key] = n
}

// predates reports whether a list that began at a tick, and shows the noted key
// at index, was taken before the noted write.
func (n note) predates(began uint64, listIndex, index kv.Index) bool {
	switch {
	case began > n.tick:
		return false
	case n.index != 0:
		return listIndex < n.index
	default:
		return index != 0 && index <= n.replaced
	}
}

// reconcile compares a list with what the sink has seen. It returns the changes
// and the ledger that holds once they are delivered.
func (l *ledger) reconcile(list *consul.Listing, began uint64) ([]kv.Entry, ledger, error) {
	next := ledger{index: list.Index, emptyAt: l.emptyAt}
	textBytes := 0
	for i := range list.Len() {
		textBytes += len(list.Key(i))
	}
	next.listed = newRoster(list.Len(), textBytes)
	var changes []kv.Entry
	met := make(map[string]bool, len(l.noted))
	// differs reports whether the sink must be told that key is at index.
	differs := func(key string, was, index kv.Index) bool {
		n, ok := l.noted[key]
		if !ok {
			return was != index
		}
		met[key] = true
		if n.predates(began, list.Index, index) {
			next.keep(strings.Clone(key), n)
			return false
		}
		return n.index != index
	}
	gone := func(key string, was kv.Index) {
		if differs(key, was, 0) {
			changes = append(changes, kv.Entry{Key: strings.Clone(key)})
		}
	}

	old, at := &l.listed, 0
	for i := range list.Len() {
		key, index := list.Key(i), list.ModifyIndex(i)
		if keys.IsFolder(key) {
			continue
		}
		var was kv.Index
		for ; at < old.len() && old.at(at).key <= key; at++ {
			if s := old.at(at); s.key == key {
				was = s.index
			} else {
				gone(s.key, s.index)
			}
		}
		next.listed.add(stamp{key, index})
		if differs(key, was, index) {
			entry, err := list.Entry(i)
			if err != nil {
				return nil, ledger{}, err
			}
			changes = append(changes, entry)
		}
	}
	for ; at < old.len(); at++ {
		gone(old.at(at).key, old.at(at).index)
	}
	for key := range l.noted {
		if !met[key] {
			gone(key, 0)
		}
	}
	return changes, next, nil
}

// missing reports whether the list lacks any key that the sink has seen. It also
// returns the first and the last of those that can be read alone: the change that
// woke the watch may have been the honest deletion of one.
func (l *ledger) missing(list *consul.Listing) (witnesses []stamp, shrunk bool) {
	i := 0
	for s := range l.listed.all {
		for i < list.Len() && list.Key(i) < s.key {
			i++
		}
		if n, ours := l.noted[s.key]; ours && n.index == 0 || i < list.Len() && list.Key(i) == s.key {
			continue
		}
		shrunk = true
		if s.readable() {
			witnesses = append(witnesses[:min(len(witnesses), 1)], s)
		}
	}
	return witnesses, shrunk
}

// sentinel returns a key that exists and can be read alone, if there is one.
func (l *ledger) sentinel() (stamp, bool) {
	for s := range l.listed.all {
		if l.seen(s.key) != 0 && s.readable() {
			return s, true
		}
	}
	for key, n := range l.noted {
		if s := (stamp{key, n.index}); n.index != 0 && s.readable() {
			return s, true
		}
	}
	return stamp{}, false
}

func (s stamp) readable() bool { return addressable(s.key) }

// addressable reports whether every Consul serves a key alone. A transaction can
// store keys, such as a//b and a/.., whose URL is redirected or refused.
func addressable(key string) bool {
	for segment := range strings.SplitSeq(key, "/") {
		if types.CheckName(segment) != nil {
			return false
		}
	}
	return true
}
