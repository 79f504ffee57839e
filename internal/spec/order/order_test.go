package order_test

import (
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/order"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestOnlyThePodsOfACycleLoseTheirOrder(t *testing.T) {
	requires := map[types.PodID][]types.PodID{"app": {"a"}, "a": {"b", "dns"}, "b": {"c"}, "c": {"a", "dns"}}
	g := order.Graph(func(id types.PodID) []types.PodID { return requires[id] })
	for id, want := range map[types.PodID]string{"a": "a -> b -> c -> a", "c": "c -> a -> b -> c", "app": "", "dns": ""} {
		if got := g.Cycle(id).String(); got != want {
			t.Errorf("the cycle of %s is %q, want %q", id, got, want)
		}
	}
	for pair, want := range map[[2]types.PodID]bool{{"app", "a"}: true, {"c", "dns"}: true, {"a", "b"}: false, {"dns", "c"}: false} {
		if got := g.Follows(pair[0], pair[1]); got != want {
			t.Errorf("%s follows %s: %t, want %t", pair[0], pair[1], got, want)
		}
	}
	if cycle := g.With("b", nil).Cycle("a"); cycle != nil {
		t.Errorf("without b's requires there is still %s", cycle)
	}
}
