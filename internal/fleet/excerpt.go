package fleet

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Reader lends out a State that does not change until read returns.
type Reader interface {
	Read(read func(*State))
}

// Read makes a State that nobody else changes a Reader.
func (s *State) Read(read func(*State)) { read(s) }

// Brief is one set in short.
type Brief struct {
	Ref types.SetRef
	// Set is nil if the spec is gone.
	Set *Set
	// Invalid is why the spec freezes the set, or nil.
	Invalid error
	// Pods is the number of pods that the set owns.
	Pods int
	// Freeze is nil unless an operator has frozen the set.
	Freeze *Freeze
}

// Active reports whether the set has a valid spec and is enabled.
func (b Brief) Active() bool { return b.Set != nil && b.Invalid == nil && !b.Set.Spec.Disabled }

func (s *State) brief(ref types.SetRef) Brief {
	b := Brief{Ref: ref, Set: s.sets[ref], Pods: s.OwnedCount(ref), Freeze: s.Freeze(ref)}
	if b.Set != nil {
		b.Invalid = s.Invalid(b.Set)
	}
	return b
}

// Excerpt is all that a plan for one set reads, apart from nodes. It does not
// change with the State.
type Excerpt struct {
	Brief
	// PodID is the spec's, or without a valid spec that of the pods that the set
	// owns. Stray owner labels can give it several; it clears them in turn.
	PodID     types.PodID
	NodeCount int
	// Index is State.Index.
	Index kv.Index

	// Peers are the other sets that have this pod id or own such a pod, in order.
	Peers []Brief
	// Unknown are the invalid sets that may have this pod id.
	Unknown []types.SetRef
	// Daemons are the active daemon sets that claim resources. Only a replication
	// controller's excerpt has them.
	Daemons []*Set

	Approval, Restart, Deletions, Status kv.Entry
	// Recovering and Forgotten are as State gives them.
	Recovering bool
	Forgotten  types.NodeSet
	// Vanishing is nil unless the spec was seen to go.
	Vanishing *Vanishing
	// Alerts are those that the set has raised and not resolved.
	Alerts []alertbook.Stored
}

// Excerpt copies out what concerns one set. It also lends out the nodes: those
// that the caller takes in the same Read stay as they are for good.
func (s *State) Excerpt(ref types.SetRef) Excerpt {
	s.lent.Store(true)
	e := Excerpt{
		Brief: s.brief(ref), NodeCount: s.labelled, Index: s.newest, Status: s.Entry(keys.Status(ref)),
		Approval: s.Entry(keys.Approval(ref)), Deletions: s.Entry(keys.Deletions), Alerts: s.Alerts.Open(ref),
		Restart: s.Entry(keys.Restart(ref)), Recovering: s.Recovering(), Forgotten: s.forgotten,
	}
	if e.Set != nil && e.Invalid == nil {
		e.PodID = e.Set.Spec.Manifest.ID
	} else if ids := s.OwnedPodIDs(ref); len(ids) > 0 {
		e.PodID = ids[0]
	}
	e.Peers, e.Unknown = s.peers(ref, e.PodID), s.InvalidSets(e.PodID)
	if vanishing, seen := s.vanished[ref]; seen {
		e.Vanishing = &vanishing
	}
	if ref.Kind == types.ReplicationController {
		e.Daemons = slices.DeleteFunc(slices.Clone(s.claiming), func(set *Set) bool { return set.Controller != nil || !s.Active(set) })
	}
	return e
}

func (s *State) peers(ref types.SetRef, pod types.PodID) []Brief {
	peers := make([]Brief, 0, len(s.byPod[pod]))
	for _, set := range s.byPod[pod] {
		if set.Ref != ref {
			peers = append(peers, s.brief(set.Ref))
		}
	}
	// Those are in order, and nearly every owner is among them.
	inOrder := len(peers)
	for owner := range s.ownersOf[pod] {
		if set := s.sets[owner]; owner != ref && (set == nil || set.Spec == nil || set.Spec.Manifest.ID != pod) {
			peers = append(peers, s.brief(owner))
		}
	}
	if len(peers) > inOrder {
		slices.SortFunc(peers, func(a, b Brief) int { return CompareRefs(a.Ref, b.Ref) })
	}
	return peers
}

// Find returns the set itself or one of its peers.
func (e *Excerpt) Find(ref types.SetRef) Brief {
	if ref == e.Ref {
		return e.Brief
	}
	if at, ok := slices.BinarySearchFunc(e.Peers, ref, func(b Brief, ref types.SetRef) int { return CompareRefs(b.Ref, ref) }); ok {
		return e.Peers[at]
	}
	return Brief{Ref: ref}
}
