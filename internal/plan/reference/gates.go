package reference

import (
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// gate is why a node may not have a new pod. The zero gate is open.
type gate struct {
	reason status.Reason
	detail string
}

func (g gate) closed() bool { return g.reason != "" }

// admits reports whether a node may have a new pod. If not, the spot says why.
func (r *round) admits(s *spot, manifest *types.Manifest) bool {
	g := r.nodeGate(s, r.spec)
	if !g.closed() && !manifest.Claims.IsZero() {
		g = r.ledgerOf(s).fit(s.node, manifest.Claims)
	}
	if g.closed() {
		s.say(g.reason, g.detail)
	}
	return !g.closed()
}

// nodeGate returns the first condition or taint that a spec does not tolerate.
func (r *round) nodeGate(s *spot, spec *types.Spec) gate {
	minds := func(reason status.Reason) bool { return !slices.Contains(spec.Tolerations, string(reason)) }
	if s.down && minds(status.NotReady) {
		return gate{status.NotReady, "the node is down. Start its agent"}
	}
	if record := s.node.Record; record != nil {
		for _, check := range []struct {
			condition nodeinfo.ConditionType
			bad       bool
			reason    status.Reason
		}{
			{nodeinfo.Ready, false, status.NotReady},
			{nodeinfo.OutOfDisk, true, status.OutOfDisk},
			{nodeinfo.InodePressure, true, status.InodePressure},
		} {
			if c := record.Condition(check.condition); c.Status == check.bad && minds(check.reason) {
				return gate{check.reason, fmt.Sprintf("%s is %t: %s. Mend the node, or add %s to tolerations", c.Type, c.Status, words.Clip(c.Message), check.reason)}
			}
		}
	}
	return r.taintGate(s, spec)
}

func (r *round) taintGate(s *spot, spec *types.Spec) (found gate) {
	for _, taint := range s.node.Taints {
		if slices.Contains(spec.Tolerations, taint.Name) || found.closed() && taint.Name != keys.Cordoned {
			continue
		}
		found = gate{status.Tainted, fmt.Sprintf("the node has the taint %q", taint.Name)}
		if taint.Name == keys.Cordoned {
			found = gate{status.Cordoned, "the node is cordoned"}
		}
		if taint.Why != "" {
			found.detail += " (" + taint.Why + ")"
		}
		key := keys.Taint(s.node.Name, taint.Name)
		if taint.Name == "" {
			key = keys.Taints.Node(s.node.Name)
		}
		found.detail += ". Add it to tolerations, or run: consul kv delete " + r.prefix.Arg(key)
	}
	return found
}
