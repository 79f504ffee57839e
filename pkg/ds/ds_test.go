package ds_test

import (
	"fmt"
	"testing"

	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func ExamplePlan() {
	selected, owned := types.NewNodeSet("web3", "web1", "web2"), types.NewNodeSet("web2", "db1")
	fmt.Printf("%+v\n", ds.Plan(selected, owned))
	// Output: {Schedule:[web1 web3] Unschedule:[db1]}
}

func TestOverlap(t *testing.T) {
	const pod = "\nmanifest: {id: p}"
	for _, test := range []struct {
		a, b, example string
		overlap       bool
	}{
		{"node_selector: az=a" + pod, "node_selector: role=web" + pod, "az=a,role=web", true},
		{"node_name: a" + pod, "node_selector: role=web" + pod, "role=web", true},
		{"node_selector: az=a" + pod, "node_selector: az!=a" + pod, "", false},
		{"node_name: a" + pod, "node_name: b" + pod, "", false},
		{"node_selector: x=1,x=0" + pod, `node_selector: ""` + pod, "", false},
		{"node_name: a\ndisabled: true" + pod, "node_name: a" + pod, "", false},
		{"node_name: a\nmanifest: {id: q}", "node_name: a" + pod, "", false},
	} {
		a, errA := ds.Parse("a", []byte(test.a))
		b, errB := ds.Parse("b", []byte(test.b))
		if errA != nil || errB != nil {
			t.Fatal(errA, errB)
		}
		if example, overlap := ds.Overlap(a, b); overlap != test.overlap || example.String() != test.example {
			t.Errorf("%q and %q give %q, %t", test.a, test.b, example, overlap)
		}
	}
}
