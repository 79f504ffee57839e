package view

import (
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// addOrdered adds the pods that the part's pods wait for, and those that wait for them.
func (p *Part) addOrdered() {
	var queue []types.PodID
	link := func(id types.PodID) {
		if p.ordered = true; !p.Pods[id] {
			p.Pods[id], queue = true, append(queue, id)
		}
	}
	queue = slices.Collect(maps.Keys(p.Pods))
	for _, ref := range p.Named {
		p.ordered = p.ordered || p.status(ref).Reasons[status.Required] > 0
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, set := range p.State.SetsRequiring(queue[0]) {
			link(set.Spec.Manifest.ID)
		}
		for _, set := range slices.Concat(p.State.SetsWithPod(queue[0]), p.scope.Proposed) {
			if set.Spec.Manifest.ID != queue[0] {
				continue
			}
			for _, id := range set.Blueprint.Requires() {
				link(id)
			}
		}
	}
}
