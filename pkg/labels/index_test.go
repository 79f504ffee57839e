package labels

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func TestIndexAgreesWithAScan(t *testing.T) {
	sets := everySet()
	rapid.Check(t, func(t *rapid.T) {
		index, model := NewIndex[int](), map[int]Set{}
		for range 30 {
			id := rapid.IntRange(0, 12).Draw(t, "id")
			old, known := model[id]
			if rapid.IntRange(0, 3).Draw(t, "action") == 3 {
				delete(model, id)
				if index.Delete(id) != known {
					t.Fatalf("Delete(%d) is not %v", id, known)
				}
				continue
			}
			model[id] = rapid.SampledFrom(sets).Draw(t, "set")
			if want := !known || !maps.Equal(old, model[id]); index.Put(id, model[id]) != want {
				t.Fatalf("Put(%d, %v) over %v is not %v", id, model[id], old, want)
			}
		}
		s, meaning := drawSelector(t, 2)
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(id int) bool { return !meaning(model[id]) })
		if got := index.Select(s); !slices.Equal(got, want) {
			t.Fatalf("Select(%v) = %v, want %v", s, got, want)
		}
		for id := range model {
			index.Delete(id)
		}
		if len(index.columns) != 0 {
			t.Fatalf("an empty index keeps %v", index.columns)
		}
	})
}

func fleet(size int) map[string]Set {
	nodes := map[string]Set{}
	for i := range size {
		name := fmt.Sprintf("node%06d", i)
		nodes[name] = Set{"host": name, "os": "linux", "az": strconv.Itoa(i % 4), "rack": strconv.Itoa(i / 40), "role": strconv.Itoa(i % 20)}
	}
	return nodes
}

func indexOf(nodes map[string]Set) *Index[string] {
	index := NewIndex[string]()
	for name, set := range nodes {
		index.Put(name, set)
	}
	return index
}

func TestSelectLooksOnlyAtTheNarrowestTerm(t *testing.T) {
	index := indexOf(fleet(400))
	for want, s := range map[int]Selector{
		0:  parse(t, "az=1,gpu"),
		1:  parse(t, "az=1,host=node000001,os"),
		40: parse(t, "az=1,rack>8"),
		60: anyOf(t, "rack=1", "role=1,os=linux"),
	} {
		if _, got, ok := index.narrow(s.root, 400); !ok || got != want {
			t.Errorf("%v has %d candidates (%v), want %d", s, got, ok, want)
		}
	}
}

func TestConcurrentSelects(t *testing.T) {
	index, s := indexOf(fleet(400)), anyOf(t, "rack=1", "role=1")
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			if got := len(index.Select(s)); got != 58 {
				t.Errorf("got %d nodes, want 58", got)
			}
		})
	}
	readers.Wait()
}

func BenchmarkIndex(b *testing.B) {
	nodes := fleet(100_000)
	b.Run("build", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			indexOf(nodes)
		}
	})
	index := indexOf(nodes)
	for _, text := range []string{"os=linux,rack=7", "role=1", "az!=1"} {
		b.Run(text, func(b *testing.B) {
			s := parse(b, text)
			for b.Loop() {
				index.Select(s)
			}
		})
	}
}
