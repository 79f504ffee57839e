package fleet

import (
	"encoding/json"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// PodLabelsOp writes a pod's labels as P2 does: compact JSON, deleted with the last.
func PodLabelsOp(key string, index kv.Index, set labels.Set) kv.Op {
	if len(set) == 0 {
		return kv.Remove(key, index)
	}
	value, _ := json.Marshal(set) // a map of strings always encodes
	return kv.Put(key, index, value)
}
