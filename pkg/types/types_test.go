package types_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestCheckName(t *testing.T) {
	for _, name := range []types.NodeName{"a", "Web_01.example-x", "...", types.NodeName(strings.Repeat("a", 253))} {
		if err := types.CheckName(name); err != nil {
			t.Errorf("CheckName(%q) = %v", name, err)
		}
	}
	for name, want := range map[string]string{
		"": "empty", ".": "cannot be a name", "..": "cannot be a name", "a/b": "'/'", "a b": "' '", "a\n": `'\n'`, "é": "'é'",
		strings.Repeat("a", 254): "the limit is 253",
	} {
		if err := types.CheckName(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("CheckName(%q) = %v, want an error with %q", name, err, want)
		}
	}
}

func TestSetRefString(t *testing.T) {
	for ref, want := range map[types.SetRef]string{
		{Kind: types.DaemonSet, ID: "logs"}:            "ds/logs",
		{Kind: types.ReplicationController, ID: "app"}: "rc/app",
	} {
		if got := ref.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAmountRoundsAPercentageUp(t *testing.T) {
	tenth := types.Amount{Value: 10, Percent: true}
	for total, want := range map[int]int{0: 0, 1: 1, 10: 1, 11: 2, 100_000: 10_000} {
		if got := tenth.Of(total); got != want {
			t.Errorf("%s of %d = %d, want %d", tenth, total, got, want)
		}
	}
	if three := (types.Amount{Value: 3}); three.Of(1000) != 3 || three.String() != "3" || tenth.String() != "10%" {
		t.Errorf("%s of 1000 = %d; a tenth prints as %s", three, three.Of(1000), tenth)
	}
}

func TestClaimsIsZero(t *testing.T) {
	if !(types.Claims{Ports: []int{}}).IsZero() {
		t.Error("an empty list of ports claims something")
	}
	for _, claims := range []types.Claims{{Ports: []int{80}}, {MilliCPUs: 1}, {MemoryBytes: 1}} {
		if claims.IsZero() {
			t.Errorf("%+v claims nothing", claims)
		}
	}
}

func TestNodeSetResultsAreNewSets(t *testing.T) {
	var none types.NodeSet
	nodes := types.NewNodeSet("b", "a", "b")
	for _, result := range []types.NodeSet{nodes.Difference(none), nodes.Intersection(nodes), none.Difference(nodes), none.Intersection(nodes)} {
		result.Add("c")
	}
	if got := nodes.Sorted(); !slices.Equal(got, []types.NodeName{"a", "b"}) || none.Has("c") {
		t.Errorf("nodes = %v, none = %v", got, none)
	}
}

func TestSelectsNeedsBothNameAndLabels(t *testing.T) {
	selector, err := labels.ParseSelector("role=web")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		only types.NodeName
		role string
		want bool
	}{{"", "web", true}, {"", "db", false}, {"n1", "web", true}, {"n1", "db", false}, {"n2", "web", false}} {
		spec := types.Spec{Selector: selector, NodeName: c.only}
		if got := spec.Selects("n1", labels.Set{"role": c.role}); got != c.want {
			t.Errorf("node_name %q, role %s: Selects = %v", c.only, c.role, got)
		}
	}
}
