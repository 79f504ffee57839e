package keys

import (
	"fmt"
	"hash/crc32"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// What the command line remembers. It is under Approvals, which every operator may write.
const (
	// Changes says who changed what.
	Changes Tree = Approvals + "changes/"
	// OtherChanges is the part of it that is not about a set.
	OtherChanges Tree = Changes + "other/"
	// Sources names the source that applies each set.
	Sources Tree = Approvals + "source/"
	// Undone lists the revisions of each set that an operator took back.
	Undone Tree = Approvals + "undone/"
)

// otherLogs is how many keys all nodes share. Farms mirror them, so their number must
// not grow with the fleet.
const otherLogs = 32

// Set returns a set's key in a tree that has one key a set.
func (t Tree) Set(set types.SetRef) string { return string(t) + Spec(set) }

// ChangeLog returns the key that records changes to an object, such as ds/logs or node/web1.
func ChangeLog(object string) string {
	for _, kind := range []types.Kind{types.DaemonSet, types.ReplicationController} {
		if id := Tree(types.SetRef{Kind: kind}.String()); id.Holds(object) {
			return Changes.Set(types.SetRef{Kind: kind, ID: types.SetID(id.Rest(object))})
		}
	}
	return fmt.Sprintf("%s%02d", OtherChanges, crc32.ChecksumIEEE([]byte(object))%otherLogs)
}
