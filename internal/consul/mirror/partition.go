package mirror

import (
	"slices"
	"sort"
	"strings"
)

// span is the keys of one shard: those that start with prefix or, if exact, the
// one key that equals it. Such a key as web1 is left over when web1* is cut up.
type span struct {
	prefix string
	exact  bool
}

func (s span) covers(key string) bool {
	return key == s.prefix || !s.exact && strings.HasPrefix(key, s.prefix)
}

// within returns the names, out of a sorted list, that the span covers.
func (s span) within(names []string) []string {
	from, _ := slices.BinarySearch(names, s.prefix)
	names = names[from:]
	return names[:sort.Search(len(names), func(i int) bool { return !s.covers(names[i]) })]
}

const (
	// maxShards bounds the requests of one sweep.
	maxShards = 200
	// A span is slight if it has at most this part of a full shard's names.
	slightPart = 16
)

// partition cuts sorted names under root into spans, in order and none
// overlapping, of which at most limit are more than slight. It cuts the largest
// first, until each has at most size names or cannot be cut.
func partition(root string, names []string, size, limit int) []span {
	type part struct {
		span
		names []string
		whole bool
	}
	parts := []part{{span: span{prefix: root}, names: names}}
	weighty := 1
	for {
		largest := -1
		for i, p := range parts {
			if !p.whole && len(p.names) > max(1, size) && (largest < 0 || len(p.names) > len(parts[largest].names)) {
				largest = i
			}
		}
		if largest < 0 {
			break
		}
		var smaller []part
		more := -1
		for _, piece := range cut(parts[largest].names) {
			p := part{span: piece, names: piece.within(parts[largest].names)}
			smaller = append(smaller, p)
			if len(p.names) > size/slightPart {
				more++
			}
		}
		if smaller == nil || weighty+more > limit || len(parts)-1+len(smaller) > maxShards {
			parts[largest].whole = true
			continue
		}
		parts, weighty = slices.Replace(parts, largest, largest+1, smaller...), weighty+more
	}
	spans := make([]span, len(parts))
	for i, p := range parts {
		spans[i] = p.span
	}
	return spans
}

// cut divides sorted, distinct names by the first letter in which they differ.
// It returns nil if that would give a prefix that Consul might not serve.
func cut(names []string) []span {
	first, last := names[0], names[len(names)-1]
	shared := 0
	for shared < len(first) && first[shared] == last[shared] {
		shared++
	}
	var spans []span
	for len(names) > 0 {
		s := span{prefix: names[0], exact: true}
		if len(names[0]) > shared {
			s = span{prefix: names[0][:shared+1]}
		}
		if !addressable(strings.TrimSuffix(s.prefix, "/")) {
			return nil
		}
		names = names[len(s.within(names)):]
		s.prefix = strings.Clone(s.prefix)
		spans = append(spans, s)
	}
	return spans
}

// fit says how well some spans suit some names.
type fit struct {
	// most is the number of names in the largest span, and weighty the number of
	// spans that are more than slight.
	most, weighty int
	// whole is set if every name is in a span.
	whole bool
}

func fitOf(spans []span, names []string, size int) (f fit) {
	covered := 0
	for _, s := range spans {
		n := len(s.within(names))
		f.most, covered = max(f.most, n), covered+n
		if n > size/slightPart {
			f.weighty++
		}
	}
	f.whole = covered == len(names)
	return f
}
