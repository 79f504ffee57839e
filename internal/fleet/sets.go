package fleet

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Set is one version of a spec key. It never changes once applied.
type Set struct {
	Ref   types.SetRef
	Entry kv.Entry
	// Spec and Blueprint are nil if Err is set.
	Spec      *types.Spec
	Blueprint *blueprint.Blueprint
	Err       error
	// Controller is set for a valid replication controller. Spec is part of it.
	Controller *rc.Spec
}

// ParseSet decodes a spec key.
func ParseSet(ref types.SetRef, entry kv.Entry) *Set {
	set := &Set{Ref: ref, Entry: entry}
	if ref.Kind == types.DaemonSet {
		set.Spec, set.Err = ds.Parse(ref.ID, entry.Value)
	} else if set.Controller, set.Err = rc.Parse(ref.ID, entry.Value); set.Err == nil {
		set.Spec = &set.Controller.Spec
	}
	if set.Err == nil {
		set.Blueprint = blueprint.New(set.Spec.Manifest, set.Spec.Overrides)
	}
	return set
}

// OlderThan reports whether s has first call on a node that both sets want.
func (s *Set) OlderThan(other *Set) bool {
	return cmp.Or(cmp.Compare(s.Entry.CreateIndex, other.Entry.CreateIndex), CompareRefs(s.Ref, other.Ref)) < 0
}

// CompareRefs orders daemon sets before replication controllers, then by id.
func CompareRefs(a, b types.SetRef) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
}

// Vanishing records that a spec was seen to go.
type Vanishing struct {
	At time.Time
	// Together is the number of specs that went in that one read.
	Together int
}

// vanishingKept is far longer than any farm takes to act on a deletion.
const vanishingKept = time.Hour

// Set returns a set's spec, or nil if it has none.
func (s *State) Set(ref types.SetRef) *Set { return s.sets[ref] }

// Sets returns every set that has a spec, in order.
func (s *State) Sets() []*Set {
	return slices.SortedFunc(maps.Values(s.sets), func(a, b *Set) int { return CompareRefs(a.Ref, b.Ref) })
}

// EachSet is Sets in no order, at no cost.
func (s *State) EachSet() iter.Seq[*Set] { return maps.Values(s.sets) }

// SetsWithPod returns the sets whose spec parses and has this pod id, in order.
// Do not change the result.
func (s *State) SetsWithPod(pod types.PodID) []*Set { return s.byPod[pod] }

// SetsWithClaims is like SetsWithPod, for the sets whose pod claims resources.
func (s *State) SetsWithClaims() []*Set { return s.claiming }

// Vanished reports how a missing spec was seen to go, if it was.
func (s *State) Vanished(ref types.SetRef) (Vanishing, bool) {
	v, ok := s.vanished[ref]
	return v, ok
}

// OwnedPodIDs returns the ids of the pods that a set owns, in order.
func (s *State) OwnedPodIDs(ref types.SetRef) []types.PodID {
	return slices.Sorted(maps.Keys(s.owned[ref]))
}

// OwnedCount returns the number of pods that a set owns.
func (s *State) OwnedCount(ref types.SetRef) (total int) {
	for _, count := range s.owned[ref] {
		total += count
	}
	return total
}

// Invalid returns why a set is frozen by its own spec, or nil.
func (s *State) Invalid(set *Set) error {
	if set.Err != nil {
		return set.Err
	}
	id := set.Spec.Manifest.ID
	if owned := s.owned[set.Ref]; len(owned) == 0 || len(owned) == 1 && owned[id] > 0 {
		return nil
	}
	others := slices.DeleteFunc(s.OwnedPodIDs(set.Ref), func(other types.PodID) bool { return other == id })
	return fmt.Errorf("the manifest's id is %q, but the set owns pods named %q, and a pod id cannot change on a live set; "+
		"put the old id back, and make a new set for the new pod", id, others[0])
}

// InvalidSets returns the invalid sets that may have a pod id, in no order: those
// whose spec does not parse, and those that own such pods under another id.
func (s *State) InvalidSets(pod types.PodID) []types.SetRef {
	refs := slices.Collect(maps.Keys(s.unparsed))
	for ref := range s.ownersOf[pod] {
		if set := s.sets[ref]; set != nil && set.Err == nil && s.Invalid(set) != nil {
			refs = append(refs, ref)
		}
	}
	return refs
}

// OwnersOf yields the sets that own a pod with this id on some node.
func (s *State) OwnersOf(pod types.PodID) iter.Seq[types.SetRef] { return maps.Keys(s.ownersOf[pod]) }

// Active reports whether a set has a valid spec and is enabled.
func (s *State) Active(set *Set) bool {
	return set != nil && s.Invalid(set) == nil && !set.Spec.Disabled
}

func (s *State) putSet(ref types.SetRef, entry kv.Entry) (old, set *Set) {
	old = s.sets[ref]
	if old != nil && old.Spec != nil {
		id := old.Spec.Manifest.ID
		s.byPod[id], s.claiming = without(s.byPod[id], old), without(s.claiming, old)
		s.indexRequires(old, without)
		if len(s.byPod[id]) == 0 {
			delete(s.byPod, id)
		}
	}
	delete(s.unparsed, ref)
	if !entry.Exists() {
		delete(s.sets, ref)
		return old, nil
	}
	set = ParseSet(ref, entry)
	s.sets[ref] = set
	delete(s.vanished, ref)
	if set.Spec == nil {
		s.unparsed[ref] = struct{}{}
	} else {
		s.byPod[set.Spec.Manifest.ID] = with(s.byPod[set.Spec.Manifest.ID], set)
		s.indexRequires(set, with)
		if set.Blueprint.HasClaims() {
			s.claiming = with(s.claiming, set)
		}
	}
	return old, set
}

func with(sets []*Set, set *Set) []*Set {
	at, _ := slices.BinarySearchFunc(sets, set, func(a, b *Set) int { return CompareRefs(a.Ref, b.Ref) })
	return slices.Insert(sets, at, set)
}

func without(sets []*Set, set *Set) []*Set {
	return slices.DeleteFunc(sets, func(other *Set) bool { return other == set })
}

func (s *State) noteVanished(refs []types.SetRef, now time.Time) {
	if len(refs) == 0 {
		return
	}
	maps.DeleteFunc(s.vanished, func(_ types.SetRef, v Vanishing) bool { return now.Sub(v.At) > vanishingKept })
	for _, ref := range refs {
		s.vanished[ref] = Vanishing{At: now, Together: len(refs)}
	}
}

// countOwner reports whether the owner's list of pod ids changed.
func (s *State) countOwner(pod *Pod, delta int) bool {
	owner, ok := pod.Owner()
	if !ok {
		return false
	}
	if s.owned[owner] == nil {
		s.owned[owner] = map[types.PodID]int{}
	}
	counts := s.owned[owner]
	before := len(counts)
	counts[pod.ID] += delta
	if counts[pod.ID] == 0 {
		delete(counts, pod.ID)
		delete(s.ownersOf[pod.ID], owner)
		if len(s.ownersOf[pod.ID]) == 0 {
			delete(s.ownersOf, pod.ID)
		}
	} else if len(counts) != before {
		if s.ownersOf[pod.ID] == nil {
			s.ownersOf[pod.ID] = map[types.SetRef]struct{}{}
		}
		s.ownersOf[pod.ID][owner] = struct{}{}
	}
	if len(counts) == 0 {
		delete(s.owned, owner)
	}
	return len(counts) != before
}

// Mentions reports whether a set has a spec, or has left anything behind that a
// farm must see to: pods, a status or an open alert.
func (s *State) Mentions(ref types.SetRef) bool {
	return s.sets[ref] != nil || len(s.owned[ref]) > 0 || s.Entry(keys.Status(ref)).Exists() || s.Alerts.Firing(ref)
}

// Refs returns every set that the state mentions, in order.
func (s *State) Refs() []types.SetRef {
	refs := slices.AppendSeq(slices.AppendSeq(s.Alerts.Owners(), maps.Keys(s.sets)), maps.Keys(s.owned))
	for key := range s.raw[keys.Statuses] {
		if ref, ok := keys.ParseSet(keys.Statuses.Rest(key)); ok {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, CompareRefs)
	return slices.Compact(refs)
}
