package plan

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// NoteDowntime returns the operations that keep keys.Downs true, so that a farm
// which starts, and a command, can know how long a node has been down.
func NoteDowntime(state *fleet.State, now time.Time) (ops []kv.Op) {
	since := []byte(setstate.Stamp(now).Format(time.RFC3339Nano))
	for node := range state.Nodes() {
		switch silent := node.Silent(now); {
		case silent && (node.DownSince == nil || node.DownSince.IsZero()) && types.CheckName(node.Name) == nil:
			ops = append(ops, kv.Op{Verb: kv.Set, Key: keys.Downs.Node(node.Name), Value: since})
		case !silent && node.DownSince != nil:
			ops = append(ops, kv.Op{Verb: kv.Delete, Key: keys.Downs.Node(node.Name)})
		}
	}
	return ops
}
