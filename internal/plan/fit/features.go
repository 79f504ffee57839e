package fit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// unsupported returns a gate if whatever runs the node's pods cannot run a manifest.
func (n Node) unsupported(manifest *blueprint.Manifest) *Gate {
	lacking, lacker, fix := n.lacks(manifest), "the node's agent", "Upgrade the agent"
	if len(lacking) == 0 {
		return nil
	}
	if n.Record == nil {
		lacker, fix = "a node without dsfarm's agent", "Start the agent there"
	}
	return &Gate{Reason: status.Unsupported, Detail: fmt.Sprintf("the manifest needs %s, which %s lacks. %s, or change the manifest or the selector",
		words.Some(lacking), lacker, fix)}
}

func (n Node) lacks(manifest *blueprint.Manifest) []types.Feature {
	switch {
	case len(manifest.Needs) == 0:
		return nil
	case n.Record != nil:
		return n.Record.Lacks(manifest.Needs)
	}
	// A node with no record has a P2 preparer, or an agent that has yet to start. Only
	// what one of the two can always do is let through.
	return slices.DeleteFunc(slices.Clone(manifest.Needs), func(need types.Feature) bool {
		if need == nodeinfo.FeatureExec {
			return !n.hasPreparer(manifest.ID)
		}
		return need == nodeinfo.FeatureHoistVersion || need == nodeinfo.FeatureHoistPath || !strings.Contains(string(need), "/")
	})
}

// hasPreparer goes by the preparer's own pod, or by its report on the pod at hand.
func (n Node) hasPreparer(id types.PodID) bool {
	pod := n.Pod(id)
	return n.Pod(keys.PreparerPod).Intent != nil || pod.ReportedByP2() && pod.Reality != nil && !slices.Contains(pod.Reality.Needs, nodeinfo.FeatureExec)
}
