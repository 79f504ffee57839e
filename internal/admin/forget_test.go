package admin

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestEveryDeletedNodeIsListedAsForgottenAfterALostRace(t *testing.T) {
	r := newRig(t)
	var names []types.NodeName
	for i := range 12 {
		name := types.NodeName(fmt.Sprintf("web%02d", i))
		r.Put(keys.NodeLabels.Node(name), "role=web")
		names = append(names, name)
	}
	r.race(keys.Forgotten, `["db1"]`)
	r.must(r.o.DeleteNodes(t.Context(), names))
	list, _ := r.Get(keys.Forgotten)
	got := fleet.DecodeForgotten(kv.Entry{Value: []byte(list), ModifyIndex: 1})
	if want := append([]types.NodeName{"db1"}, names...); !slices.Equal(got, want) {
		t.Errorf("the list is %v, want %v", got, want)
	}
}
