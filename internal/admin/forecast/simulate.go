package forecast

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxRounds is far more than a canary, a handover and a rollout take together.
const maxRounds = 32

// simulation plays the farms' part, and then the nodes'.
type simulation struct {
	*Scene
	fates map[types.SetRef]*fate
	// owners holds who had each pod before the change.
	owners map[place]types.SetRef
	passed map[passage]types.NodeSet
	// horizon is plan.Later once time has had to pass.
	horizon plan.Horizon
}

type place struct {
	node types.NodeName
	pod  types.PodID
}

type passage struct {
	pod      types.PodID
	from, to types.SetRef
}

// fate is what has happened to one set so far.
type fate struct {
	now, eventually tally
	budget          int
	// budgetHasRoom is set once the planner has updated a pod that was available.
	budgetHasRoom bool
	pace          pace
	// pod outlives a deleted set's last pod.
	pod  types.PodID
	last *plan.Preview
}

// Forecast says what follows if ops are committed. It uses the scene up.
func (s *Scene) Forecast(ops []kv.Op) Forecast {
	sim := &simulation{
		Scene: s, fates: map[types.SetRef]*fate{}, owners: map[place]types.SetRef{},
		passed: map[passage]types.NodeSet{}, horizon: plan.Now,
	}
	for _, ref := range s.Sets {
		sim.fates[ref] = &fate{}
	}
	for node := range s.State.Nodes() {
		for _, pod := range node.Pods {
			if owner, ok := pod.Owner(); ok && s.Pods[pod.ID] {
				sim.owners[place{node.Name, pod.ID}] = owner
			}
		}
	}
	before := s.conflicts()
	s.Commit(ops)
	conflicts := s.compare(before, s.conflicts())

	sim.settle()
	sim.horizon = plan.Later
	for round := range maxRounds {
		if sim.heal(round) == 0 && round > 0 {
			break
		}
		sim.settle()
	}
	return sim.forecast(conflicts)
}

// Commit changes the scene as one transaction would change Consul.
func (s *Scene) Commit(ops []kv.Op) {
	index := s.State.Index() + 1
	entries := make([]kv.Entry, 0, len(ops))
	for _, op := range ops {
		switch op.Verb {
		case kv.Set, kv.CAS:
			entry := kv.Entry{Key: op.Key, Value: op.Value, CreateIndex: index, ModifyIndex: index}
			if ref, ok := keys.ParseSet(op.Key); ok && s.State.Set(ref) != nil {
				entry.CreateIndex = s.State.Set(ref).Entry.CreateIndex
			}
			entries = append(entries, entry)
		case kv.Delete, kv.DeleteCAS:
			entries = append(entries, kv.Entry{Key: op.Key})
		default:
		}
	}
	s.State.Apply(entries, time.Now())
}

// settle serves the sets in turn until none has a step left.
func (sim *simulation) settle() {
	for range maxRounds {
		steps := 0
		for _, ref := range sim.Sets {
			steps += sim.serve(ref)
		}
		if steps == 0 {
			return
		}
	}
}

// serve does what a farm's child does in one pass.
func (sim *simulation) serve(ref types.SetRef) (steps int) {
	f, h := sim.fates[ref], sim.Stored[ref]
	p := sim.preview(ref, sim.horizon, math.MaxInt)
	if f.last == nil {
		f.pace = paceOf(p, sim.State.Set(ref))
	}
	f.last = p
	if sim.horizon == plan.Now {
		f.budget = p.Status.MaxUnavailable
	}
	f.pod = cmp.Or(p.Status.PodID, f.pod)
	ops := slices.Clone(p.StateOps)
	for _, step := range p.Steps {
		sim.note(ref, p.Status.PodID, step)
		f.budgetHasRoom = f.budgetHasRoom || step.Action == plan.Update && p.Verdict(sim.State.Node(step.Node)).Available
		ops = append(append(ops, step.Ops...), sim.stop(p.Status.PodID, step)...)
	}
	h.Saved(plan.Spend(p.State, p.Steps, time.Now()), p.Blueprint, nil)
	sim.Commit(ops)
	return len(p.Steps)
}

var effectOf = map[plan.Action]effect{
	plan.Schedule: gain, plan.Unschedule: lose, plan.Update: update, plan.Adopt: adopt,
	plan.TakeOver: takeOver, plan.Release: handOver, plan.Repair: repair, plan.Relabel: relabel,
	plan.SignAgain: signAgain,
}

func (sim *simulation) note(ref types.SetRef, pod types.PodID, step plan.Step) {
	at, e := place{step.Node, pod}, effectOf[step.Action]
	owner, wasOwned := sim.owners[at]
	if (e == adopt || e == takeOver) && wasOwned && owner != ref {
		e = takeOver
		way := passage{pod, owner, ref}
		if sim.passed[way] == nil {
			sim.passed[way] = types.NodeSet{}
		}
		if sim.count(owner, at, handOver) {
			sim.passed[way].Add(at.node)
		}
	}
	sim.count(ref, at, e)
}

// count adds an effect to a set's fate, and reports whether it is to the point.
func (sim *simulation) count(ref types.SetRef, at place, e effect) bool {
	// A change to one node can move a replica to any other.
	moves := ref.Kind == types.ReplicationController && e != update && e != repair && e != relabel && e != signAgain
	if !sim.inFocus(at.node) && !moves {
		return false
	}
	if f := sim.fates[ref]; f != nil {
		f.eventually.add(e, at.node)
		if sim.horizon == plan.Now {
			f.now.add(e, at.node)
		}
	}
	return true
}

func (s *Scene) inFocus(node types.NodeName) bool {
	return s.focus == nil || s.focus.Has(node)
}

// heal makes every starting pod available, and returns their number.
func (sim *simulation) heal(round int) (healed int) {
	passing, _ := json.Marshal(nodeinfo.Health{Status: nodeinfo.Passing}) // it always encodes
	var ops []kv.Op
	for _, ref := range sim.Sets {
		p, set := sim.fates[ref].last, sim.State.Set(ref)
		if p.Status.State == status.Unreported || !sim.State.Active(set) {
			continue
		}
		available, texts := p.Status.Available, map[*blueprint.Manifest][]byte{}
		for _, v := range p.Verdicts() {
			node := sim.State.Node(v.Node)
			pod := node.Pod(p.Status.PodID)
			// A pod that waits for its update may still be starting its old revision.
			if !v.Owned || v.Revision == "" || v.Available || node.Down(pod, time.Now()) || v.Reason != status.Starting && v.Reason != status.Waiting {
				continue
			}
			health := keys.Healths.Pod(v.Node, pod.ID)
			if node.Record == nil {
				health = keys.P2Health(v.Node, pod.ID)
			}
			if texts[pod.Intent] == nil {
				texts[pod.Intent] = pod.Intent.Intent()
			}
			ops = append(ops, kv.Op{Verb: kv.Set, Key: keys.Realities.Pod(v.Node, pod.ID), Value: texts[pod.Intent]}, kv.Op{Verb: kv.Set, Key: health, Value: passing})
			healed, available = healed+1, available+1
		}
		hurry(set.Spec, sim.fates[ref], available, round)
	}
	sim.Commit(ops)
	return healed
}
