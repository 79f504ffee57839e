package fleet_test

import (
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestANodeThatIsLentOutNeverChanges(t *testing.T) {
	state := fleet.New()
	write := func(index kv.Index, keys ...string) {
		for _, key := range keys {
			state.Apply([]kv.Entry{{Key: key, Value: []byte("{}"), ModifyIndex: index}}, time.Time{})
		}
	}
	write(1, "labels/node/a", "intent/a/b", "intent/a/d", "dsfarm/taints/a/b")
	for index := kv.Index(1); index < 4; index++ {
		state.Excerpt(types.SetRef{})
		lent := state.Node("a")
		pods, taints := len(lent.Pods), len(lent.Taints)
		name := "a" + string(rune('0'+index))
		write(index+1, "labels/node/a", "intent/a/b", "intent/a/"+name, "dsfarm/taints/a/"+name)
		if lent.LabelsIndex != index || lent.Pod("b").IntentIndex != index || len(lent.Pods) != pods || len(lent.Taints) != taints || lent.Tainted(name) {
			t.Errorf("the node that was lent at index %d is now %+v", index, lent)
		}
		if now := state.Node("a"); now.LabelsIndex != index+1 || now.Pod("b").IntentIndex != index+1 || len(now.Pods) != pods+1 || !now.Tainted(name) {
			t.Errorf("the state lacks the writes of index %d: %+v", index+1, now)
		}
	}
}
