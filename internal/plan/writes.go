package plan

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/fit"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/intent"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// writes turns the actions into steps.
func writes(o *outcome, in Input) []Step {
	if len(o.acting) == 0 {
		return nil
	}
	// texts lets the steps share each manifest's bytes.
	steps, texts, written := make([]Step, len(o.acting)), map[*blueprint.Manifest][]byte{}, 0
	for i, d := range o.acting {
		step, manifest := Step{Node: d.node.Name, Action: d.action, Why: why(o, d), grant: d.grant}, d.grant.Manifest()
		if d.removal == removalAllowed {
			step.cost, step.down = d.cost, d.down
		}
		if manifest != nil {
			step.Revision = manifest.Revision
		}
		if written < in.MaxWrites && !in.Resting.Has(step.Node) {
			written++
			if manifest != nil && texts[manifest] == nil {
				texts[manifest] = manifest.Intent()
			}
			checks, absent := grounds(o.set, d, in.FreshLabels)
			step.Ops, step.Absent = slices.Concat(podOps(o, d, texts[manifest]), checks, requiredOps(d), claimOps(o.set, d)), absent
		}
		steps[i] = step
	}
	return steps
}

// podOps names the index of both the intent and the pod's labels, so the two
// change together or not at all. text is that of the granted manifest, if any.
func podOps(o *outcome, d *decision, text []byte) []kv.Op {
	s, name := o.set, d.node.Name
	intent := kv.Unchanged(keys.Intents.Pod(name, s.PodID), d.pod.IntentIndex)
	label := kv.Unchanged(keys.PodLabels.Pod(name, s.PodID), d.pod.LabelsIndex)
	if d.grant.Manifest() != nil {
		intent = kv.Put(intent.Key, intent.Index, text)
		intent.Flags = stamp(o, d).Flags()
	}
	switch d.action {
	case Schedule, Adopt, TakeOver, Relabel:
		return []kv.Op{intent, fleet.PodLabelsOp(label.Key, label.Index, ownedLabels(s, o.state.Scale, d.pod))}
	case Release:
		return []kv.Op{intent, fleet.PodLabelsOp(label.Key, label.Index, disownedLabels(s, o.state.Scale, d.pod))}
	case Unschedule:
		ops := []kv.Op{kv.Remove(intent.Key, intent.Index), fleet.PodLabelsOp(label.Key, label.Index, disownedLabels(s, o.state.Scale, d.pod))}
		if ops[1].Verb == kv.DeleteCAS {
			// The delete alone would succeed on a pod that has been disowned.
			return append([]kv.Op{label}, ops...)
		}
		return ops
	default:
		return []kv.Op{intent, label}
	}
}

// stamp tells the agent which intent a new one follows, and asks it to vouch for a
// pod that the rollout will wait for.
func stamp(o *outcome, d *decision) intent.Stamp {
	stamp := intent.Stamp{After: cmp.Or(d.pod.IntentIndex, o.set.Index)}
	if d.grant.Spends() || rollout.Recorded(o.state.Rollout, d.node.Name) {
		stamp.MinReady = o.set.spec.Rollout.MinReady
	}
	return stamp
}

// grounds returns the checks that the cause of an action still holds, and a key that
// must still be absent. A transaction can check for that only with write permission.
func grounds(s *subject, d *decision, freshLabels bool) (checks []kv.Op, absent string) {
	switch {
	case d.action == TakeOver:
		giver := s.Find(*d.other)
		if giver.Set == nil {
			return labelChecks(d.node, true), keys.Spec(giver.Ref)
		}
		return append(labelChecks(d.node, true), kv.Unchanged(giver.Set.Entry.Key, giver.Set.Entry.ModifyIndex)), ""
	case d.action == Schedule && d.mayBeGone:
		return labelChecks(d.node, s.labelUse.readsRecord(d.node.Labelling)), ""
	case (d.action == Update || d.action == Schedule && !d.rewound) && s.readsLabels() && d.node.Exists():
		readsRecord := s.labelUse.readsRecord(d.node.Labelling)
		if d.action == Schedule && freshLabels && !readsRecord {
			return nil, ""
		}
		return labelChecks(d.node, readsRecord), ""
	case (d.action == Repair || d.action == Schedule && d.rewound) && d.pod.Reality != nil:
		return []kv.Op{kv.Unchanged(keys.Realities.Pod(d.node.Name, s.PodID), d.pod.RealityIndex)}, ""
	case d.removal != removalAllowed || s.mode == deleted:
		return nil, ""
	case d.node.Exists():
		return labelChecks(d.node, d.losesByRecord(s)), ""
	default:
		return nil, keys.NodeLabels.Node(d.node.Name)
	}
}

func claimOps(s *subject, d *decision) []kv.Op {
	switch manifest := d.grant.Manifest(); {
	case manifest != nil:
		return fit.ClaimOps(d.node, s.PodID, manifest.Claims)
	case d.action == Unschedule:
		return fit.ClaimOps(d.node, s.PodID, types.Claims{})
	default:
		return nil
	}
}
