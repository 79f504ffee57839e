package integration

import (
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// `p2-rctl delete --force` deletes the record alone. docs/p2.md says what follows.
func TestForcedDeleteIsHeldOnlyIfNoFarmSawIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("{}", "a", "b")
	for _, id := range []string{"seen", "unseen"} {
		f.Put(keys.Spec(rc(id)), `{"id":"`+id+`","manifest":"id: `+id+`\n","node_selector":"","replicas_desired":2}`)
	}
	running := f.startFarm()
	f.waitIntents("seen", "a", "b")
	f.waitIntents("unseen", "a", "b")

	f.Delete(keys.Spec(rc("seen")))
	f.waitIntents("seen")

	running.stop()
	f.Delete(keys.Spec(rc("unseen")))
	f.startFarm()
	f.waitState(rc("unseen"), status.Held)
	f.waitIntents("unseen", "a", "b")
}
