package reference

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// row is what the planner keeps of a node between rounds. The times are on the
// farm's own clock, and zero while the thing that they time is not so.
type row struct {
	servingSince     instant
	unavailableSince instant
	downSince        instant
	// mismatchSince is when the pod's owner, this set or another, stopped
	// selecting the node.
	mismatchSince instant
	// dueSince is when nothing but the guard stood before the pod's removal.
	dueSince instant

	intentIndex kv.Index
	restarts    int32
	lookedAt    uint32
	quiet       quietKind
	recorded    bool
	// wasAvailable tells a pod that fails from one that is still being installed.
	wasAvailable bool
	wasDown      bool
	backlogged   bool
}

// quietKind says why a row needs no look until its node changes.
type quietKind uint8

const (
	notQuiet quietKind = iota
	// quietRunning is a current, available pod.
	quietRunning
	// quietSilent is a current pod of an unreported set.
	quietSilent
	// quietSpare is an eligible node that a replication controller does not need.
	quietSpare
	// quietBehind is an available pod that the rollout has yet to reach.
	quietBehind
	quietKinds
)

// spot is a node as this round sees it.
type spot struct {
	*row
	node   *fleet.Node
	pod    *fleet.Pod
	health *fleet.Health
	// rivals are the other enabled sets with this pod id that select the node.
	rivals []*fleet.Set

	selected, owned bool
	// frozen is set if the node's labels, or the pod's, cannot be read.
	frozen bool
	down   bool
	// serving is set if the pod runs its intent and passes its check; available
	// once that has lasted for min_ready.
	serving, available bool

	// misplaced says why a replica should move, if it should.
	misplaced string
	// leaving is set if the set means to give the pod up.
	leaving bool
	charged bool
	turn    turn

	// stepped is set once the plan has a step for the node.
	stepped bool
	reason  status.Reason
	detail  string
}

func (s *spot) say(reason status.Reason, detail string) { s.reason, s.detail = reason, detail }

// revision returns the revision of the pod's intent, if it has a readable one.
func (s *spot) revision() types.Revision {
	if s.pod.Intent == nil {
		return ""
	}
	return s.pod.Intent.Revision
}

// kept reports whether the pod is the set's, and is to stay.
func (s *spot) kept() bool { return s.owned && !s.leaving && !s.frozen }

// occupied reports whether the node has the pod already, for some set or none.
func (s *spot) occupied() bool {
	_, taken := s.pod.Owner()
	return taken || s.pod.Intent != nil
}

// survey looks at every node that may need something.
func (r *round) survey() {
	now := basis{set: r.set, mode: r.mode, pod: r.pod, target: r.target.Revision}
	if r.controller != nil {
		now.newPod = r.forNewPod().Revision
	}
	rivals := r.findRivals()
	rivalsChanged := !slices.Equal(rivals, r.rivals)
	r.rivals = rivals
	if now != r.basis {
		r.basis = now
		r.lookEverywhere()
	} else if rivalsChanged {
		r.lookAtRows()
	}
	for name := range r.open {
		r.look(r.state.Node(name))
	}
	for name := range r.state.Unreadable() {
		r.look(r.state.Node(name))
	}

	r.memory.Reported = r.memory.Reported || r.sawReport
	r.unreported = r.spec.Rollout.Canary == 0 && r.recorded == 0 && !r.memory.Reported
	if !r.unreported && r.quiet[quietSilent] > 0 || r.unbalanced() {
		r.lookAtRows()
	}
	r.sortSpots()
}

func (r *round) sortSpots() {
	slices.SortFunc(r.spots, func(a, b *spot) int { return cmp.Compare(a.node.Name, b.node.Name) })
}

func (r *round) lookAtRows() {
	for name := range r.rows {
		r.look(r.state.Node(name))
	}
}

func (r *round) lookEverywhere() {
	r.lookAtRows()
	if r.mode == active || r.mode == disabled {
		if r.spec.NodeName != "" {
			r.look(r.state.Node(r.spec.NodeName))
		} else {
			for _, name := range r.state.Select(r.spec.Selector) {
				r.look(r.state.Node(name))
			}
		}
	}
	if len(r.where(func(s *spot) bool { return s.owned })) < r.state.OwnedCount(r.ref) {
		for node := range r.state.Nodes() {
			if node.Pod(r.pod).OwnedBy(r.ref) {
				r.look(node)
			}
		}
	}
}

// look makes a spot of a node that concerns the set, once a round.
func (r *round) look(node *fleet.Node) {
	w := r.rows[node.Name]
	if w != nil {
		if w.lookedAt == r.rounds {
			return
		}
		r.uncount(w)
	}
	pod := node.Pod(r.pod)
	owned := pod.OwnedBy(r.ref)
	selected := (r.mode == active || r.mode == disabled) && node.SelectedBy(r.spec)
	if !owned && !selected && node.LabelsErr == nil {
		delete(r.rows, node.Name)
		return
	}
	if w == nil {
		w = &row{}
		r.rows[node.Name] = w
	}
	w.lookedAt = r.rounds
	if w.recorded = node.Record != nil && (owned || selected); w.recorded {
		r.recorded++
	}

	s := &spot{row: w, node: node, pod: pod, selected: selected, owned: owned}
	s.frozen = node.LabelsErr != nil && r.mode != deleted || pod.Labels != nil && pod.Labels.Err != nil
	for _, rival := range r.rivals {
		if node.SelectedBy(rival.Spec) {
			s.rivals = append(s.rivals, rival)
		}
	}
	r.takePulse(s)
	r.time(&w.mismatchSince, r.mismatched(s))
	if r.previewing && !w.mismatchSince.IsZero() {
		w.mismatchSince = longAgo
	}
	s.misplaced = r.misplacement(s)
	r.spots = append(r.spots, s)
}

func (r *round) uncount(w *row) {
	if w.quiet != notQuiet {
		r.quiet[w.quiet]--
	}
	if w.recorded {
		r.recorded--
	}
	w.quiet, w.recorded = notQuiet, false
}

// trustsPast reports whether pods that pass their check at first sight may count
// as available at once. They may if nothing hangs on it, which spares a settled
// set from showing as progressing after each failover.
func (r *round) trustsPast() bool {
	ro := &r.memory.Rollout
	settled := ro.Good == r.target.Revision && ro.After == 0 && (r.controller == nil || r.state.OwnedCount(r.ref) <= r.controller.Replicas)
	return r.previewing || r.rounds == 1 && settled
}

// takePulse works out whether the pod is available, and runs its timers.
func (r *round) takePulse(s *spot) {
	s.health, s.down = s.node.Health(s.pod, r.now), s.node.Down(s.pod, r.now)
	r.time(&s.downSince, s.down)
	if !s.owned {
		s.servingSince, s.unavailableSince, s.wasAvailable = 0, 0, false
		return
	}
	if s.down && r.rounds == 1 && r.controller != nil && slices.Contains(r.memory.Scale.Overdue, s.node.Name) {
		s.downSince = r.instantOf(r.now.Add(-r.controller.ReplaceAfter))
	}
	r.sawReport = r.sawReport || s.pod.Reality != nil || s.health != nil
	if s.intentIndex != s.pod.IntentIndex {
		s.intentIndex, s.servingSince, s.unavailableSince = s.pod.IntentIndex, 0, 0
	}
	if h := s.health; h != nil {
		// A restart between two looks breaks the run, though both saw passing.
		if restarts := int32(h.Restarts); restarts != s.restarts { //nolint:gosec // only compared
			s.restarts, s.servingSince = restarts, 0
		}
		if !h.Expires.IsZero() {
			r.wakeAt(h.Expires)
		}
		s.serving = !s.down && s.installed() && h.Status == nodeinfo.Passing
	}
	r.time(&s.servingSince, s.serving)
	if s.serving && r.trustsPast() {
		s.servingSince = longAgo
	}
	s.available = s.serving && r.lasted(s.servingSince, r.spec.Rollout.MinReady)
	s.wasAvailable = s.wasAvailable || s.available && (r.mode == active || r.mode == disabled)
	// A pod's time to become available starts again when its node returns.
	r.time(&s.unavailableSince, !s.available)
	if s.wasDown && !s.down && !s.available {
		s.unavailableSince = r.instant
	}
	s.wasDown = s.down
}

// installed reports whether reality has the intent's revision, and any health
// report is about that revision.
func (s *spot) installed() bool {
	revision := s.revision()
	return revision != "" && s.pod.Reality != nil && s.pod.Reality.Revision == revision &&
		(s.health == nil || s.health.Revision == "" || s.health.Revision == revision)
}

// settle sets aside the rows that need nothing until their node changes.
func (r *round) settle() {
	r.open = types.NodeSet{}
	for _, s := range r.spots {
		if !s.leaving {
			s.dueSince = 0
		}
		if s.quiet = r.quietKind(s); s.quiet == notQuiet {
			r.open.Add(s.node.Name)
			continue
		}
		if r.quiet[s.quiet]++; s.quiet == quietBehind {
			r.backlog.add(s)
		}
	}
}

func (r *round) quietKind(s *spot) quietKind {
	current := s.revision() == r.target.Revision
	// A report that expires needs a timer, and so a look in every round.
	steady := s.available && s.health.Expires.IsZero()
	switch {
	case s.stepped || len(s.rivals) > 0:
		return notQuiet
	case s.detail == notNeeded && !s.occupied() && s.health == nil:
		return quietSpare
	case !s.kept() || !s.selected || s.misplaced != "":
		return notQuiet
	case current && steady:
		return quietRunning
	case current && r.unreported:
		return quietSilent
	case steady && r.canWaitQuietly(s):
		return quietBehind
	default:
		return notQuiet
	}
}
