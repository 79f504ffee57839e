package reference

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// step adds a step for a node. manifest is what it writes to intent, if anything.
func (r *round) step(s *spot, step Step, manifest *types.Manifest) {
	step.Node, s.stepped = s.node.Name, true
	if manifest != nil {
		step.Revision = manifest.Revision
	}
	if step.Action == Unschedule || step.Action == Release {
		s.say(status.Removing, step.Why)
	} else {
		s.say(status.Waiting, "about to be "+string(step.Action)+": "+step.Why)
	}
	if r.writes < r.in.MaxWrites && !r.in.Resting.Has(step.Node) {
		r.writes++
		r.addOps(s, &step, manifest)
	}
	r.plan.Steps = append(r.plan.Steps, step)
}

// addOps turns a step into operations. Each step names the index of both the
// intent and the pod's labels, so the two change together or not at all.
func (r *round) addOps(s *spot, step *Step, manifest *types.Manifest) {
	intentKey, labelsKey := keys.Intents.Pod(step.Node, r.pod), keys.PodLabels.Pod(step.Node, r.pod)
	intent, label := kv.Unchanged(intentKey, s.pod.IntentIndex), kv.Unchanged(labelsKey, s.pod.LabelsIndex)
	if manifest != nil {
		intent = kv.Put(intentKey, s.pod.IntentIndex, r.text(manifest))
	}
	var guards, causes []kv.Op
	switch step.Action {
	case Schedule, Adopt, Relabel:
		label = labelOp(label, r.ownedLabels(s))
	case TakeOver:
		label = labelOp(label, r.ownedLabels(s))
		owner, _ := s.pod.Owner()
		causes = append(causes, kv.Unchanged(keys.NodeLabels.Node(step.Node), s.node.LabelsIndex))
		if giver := r.state.Set(owner); giver != nil {
			causes = append(causes, kv.Unchanged(giver.Entry.Key, giver.Entry.ModifyIndex))
		} else {
			step.Absent = keys.Spec(owner)
		}
	case Unschedule, Release:
		label = labelOp(label, r.disownedLabels(s))
		if step.Action == Unschedule {
			intent = kv.Remove(intentKey, s.pod.IntentIndex)
			if label.Verb == kv.DeleteCAS {
				// The delete alone would succeed on a pod that has been disowned.
				guards = append(guards, kv.Unchanged(labelsKey, s.pod.LabelsIndex))
			}
		}
		switch nodeKey := keys.NodeLabels.Node(step.Node); {
		case r.mode == deleted:
		case s.node.Exists():
			causes = append(causes, kv.Unchanged(nodeKey, s.node.LabelsIndex))
		default:
			// A transaction can check for absence only with write permission.
			step.Absent = nodeKey
		}
	case Repair, Update:
	}
	step.Ops = slices.Concat(guards, []kv.Op{intent, label}, causes)
	if manifest != nil {
		step.Ops = append(step.Ops, r.claimOps(s, manifest.Claims)...)
	} else if step.Action == Unschedule {
		step.Ops = append(step.Ops, r.claimOps(s, types.Claims{})...)
	}
}

// text returns a manifest's bytes, shared by all the steps of the round.
func (r *round) text(manifest *types.Manifest) []byte {
	if r.texts[manifest] == nil {
		if r.texts == nil {
			r.texts = map[*types.Manifest][]byte{}
		}
		r.texts[manifest] = []byte(manifest.Text)
	}
	return r.texts[manifest]
}

// labelOp writes a pod's labels as P2 does: compact JSON, deleted with the last.
func labelOp(check kv.Op, set labels.Set) kv.Op {
	if len(set) == 0 {
		return kv.Remove(check.Key, check.Index)
	}
	value, _ := json.Marshal(set) // a map of strings always encodes
	return kv.Put(check.Key, check.Index, value)
}

func (s *spot) labels() labels.Set {
	set := labels.Set{}
	if s.pod.Labels != nil {
		maps.Copy(set, s.pod.Labels.Set)
	}
	return set
}

// ownedLabels returns the pod's labels with this set as its only owner.
func (r *round) ownedLabels(s *spot) labels.Set {
	set := s.labels()
	delete(set, keys.DaemonSetLabel)
	delete(set, keys.ControllerLabel)
	if r.controller != nil {
		r.dropReplicaLabels(set)
		set[podIDLabel] = string(r.pod)
		maps.Copy(set, r.controller.PodLabels)
	}
	set[keys.OwnerLabel(r.ref.Kind)] = string(r.ref.ID)
	return set
}

// disownedLabels returns the pod's labels without those that this set put there.
func (r *round) disownedLabels(s *spot) labels.Set {
	set := s.labels()
	delete(set, keys.OwnerLabel(r.ref.Kind))
	if r.ref.Kind == types.ReplicationController {
		r.dropReplicaLabels(set)
	}
	return set
}
