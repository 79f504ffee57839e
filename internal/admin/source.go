package admin

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Source is where some specs come from, such as a repository. The zero Source is a person.
type Source struct {
	Name string
	// Prune deletes the source's other sets.
	Prune bool
	// Skipped are folders of specs that were not read.
	Skipped []string
}

// Check says what is wrong with a source, if anything.
func (s Source) Check() error {
	if s.Name == "" && s.Prune {
		return errors.New("pruning needs the name of a source, since it deletes only that source's sets")
	}
	if s.Name == "" {
		return nil
	}
	return types.CheckName(s.Name)
}

// stamp names a set's source, and says which brakes that source's own file had on.
// Any other brake is an operator's.
type stamp struct {
	source           string
	disabled, paused bool
}

// wordsIn returns the words of a value that a person may have typed.
func wordsIn(entry kv.Entry) []string {
	text, _ := document.Text(entry.Value) // what is not text says nothing
	return strings.Fields(text)
}

// stampOf returns the stamp of a stored set, which may be nil. One that is older than
// the set was left by another of the same name.
func stampOf(state *fleet.State, set *fleet.Set) stamp {
	if set == nil {
		return stamp{}
	}
	entry := state.Entry(keys.Sources.Set(set.Ref))
	said := wordsIn(entry)
	if len(said) == 0 || entry.ModifyIndex < set.Entry.CreateIndex {
		return stamp{}
	}
	return stamp{source: said[0], disabled: slices.Contains(said[1:], "disabled"), paused: slices.Contains(said[1:], "paused")}
}

func (s stamp) String() string {
	text := s.source
	if s.disabled {
		text += " disabled"
	}
	if s.paused {
		text += " paused"
	}
	return text
}

// stamping adds the source's stamp to the change that stores a set.
func (s Source) stamping(state *fleet.State, set *fleet.Set, change Change, ops []kv.Op) (Change, []kv.Op) {
	had, entry := stampOf(state, state.Set(set.Ref)), state.Entry(keys.Sources.Set(set.Ref))
	want := stamp{source: s.Name, disabled: set.Spec.Disabled, paused: set.Spec.Rollout.Paused}
	switch {
	case s.Name == "" || had == want && len(ops) == 0:
		return change, ops
	case had == want:
		return change, append(ops, kv.Unchanged(entry.Key, entry.ModifyIndex))
	case len(ops) == 0:
		spec := specEntry(state, set.Ref)
		change.Result, ops = Updated, []kv.Op{kv.Unchanged(spec.Key, spec.ModifyIndex)}
	}
	if had.source != s.Name {
		field := Field{Name: "source", To: &s.Name}
		if had.source != "" {
			field.From = &had.source
		}
		change.Fields = append(change.Fields, field)
	}
	return change, append(ops, approval(entry, want.String())...)
}

// pruned returns the source's stored sets that are not among some.
func (s Source) pruned(state *fleet.State, sets []*fleet.Set) (gone []*fleet.Set) {
	if !s.Prune {
		return nil
	}
	for _, stored := range state.Sets() {
		kept := slices.ContainsFunc(sets, func(set *fleet.Set) bool { return set.Ref == stored.Ref })
		if !kept && stampOf(state, stored).source == s.Name {
			gone = append(gone, stored)
		}
	}
	return gone
}

// joinHandovers puts the writes for each pod of a pruned set side by side, and joins
// them. Apart, the old set and the new would contend for a moment, and page. sets has the
// set of each change.
func (d *draft) joinHandovers(sets, gone []*fleet.Set) {
	passing := map[types.PodID]bool{}
	for _, set := range gone {
		if set.Err == nil {
			passing[set.Spec.Manifest.ID] = true
		}
	}
	changes, writes, byPod := d.Changes, d.writes, map[types.PodID][]int{}
	d.Changes, d.writes = []Change{}, nil
	for i, set := range sets {
		if set.Err == nil && passing[set.Spec.Manifest.ID] {
			byPod[set.Spec.Manifest.ID] = append(byPod[set.Spec.Manifest.ID], i)
		} else {
			d.add(changes[i], writes[i]...)
		}
	}
	for _, pod := range slices.Sorted(maps.Keys(byPod)) {
		for n, i := range byPod[pod] {
			if n > 0 {
				d.joined = append(d.joined, len(d.writes))
			}
			d.add(changes[i], writes[i]...)
		}
	}
}
