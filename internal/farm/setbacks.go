package farm

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// racesForgiven is how many races a node may lose before its step must rest.
const racesForgiven = 3

// setbacks paces the nodes whose steps keep failing, each on its own.
type setbacks map[types.NodeName]*setback

type setback struct {
	failure consul.Failure
	count   int
	retry   pace.Backoff
	until   time.Time
}

// update notes a commit's failures, and forgets the nodes that have no step left.
func (s *setbacks) update(planned, done []plan.Step, failed map[types.NodeName]consul.Failure, now time.Time) {
	if len(*s) == 0 && len(failed) == 0 {
		return
	}
	next := setbacks{}
	for _, step := range planned {
		b := (*s)[step.Node]
		if failure, ok := failed[step.Node]; ok {
			if b == nil {
				b = &setback{retry: pace.Backoff{Min: 100 * time.Millisecond, Max: 30 * time.Second}}
			}
			b.failure, b.count, b.until = failure, b.count+1, now
			if b.count > racesForgiven || failure.Denied() {
				b.until = now.Add(b.retry.Next())
			}
		}
		if b != nil {
			next[step.Node] = b
		}
	}
	for _, step := range done {
		delete(next, step.Node)
	}
	*s = next
}

func (s setbacks) resting(now time.Time) types.NodeSet {
	nodes := types.NodeSet{}
	for node, b := range s {
		if now.Before(b.until) {
			nodes.Add(node)
		}
	}
	return nodes
}

// next returns when the first rest ends, or zero.
func (s setbacks) next() (first time.Time) {
	for _, b := range s {
		first = pace.Earliest(first, b.until)
	}
	return first
}

// denial describes the writes that Consul's ACLs refuse, if there are any.
func (s setbacks) denial() (status.Problem, bool) {
	nodes := slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(node types.NodeName) bool { return !s[node].failure.Denied() })
	if len(nodes) == 0 {
		return status.Problem{}, false
	}
	return status.Problem{
		Reason:  status.WriteFailed,
		Message: fmt.Sprintf("Consul denies the farm permission for %s. Give the farm's token write access to it.", s[nodes[0]].failure.Key),
		Nodes:   nodes[:min(len(nodes), status.MaxProblemNodes)],
	}, true
}
