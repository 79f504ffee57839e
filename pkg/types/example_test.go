package types_test

import (
	"fmt"

	"github.com/dsfarm/dsfarm/pkg/types"
)

func Example() {
	selected := types.NewNodeSet("web1", "web2", "web3")
	running := types.NewNodeSet("web2", "db1")
	budget := types.Amount{Value: 50, Percent: true}

	fmt.Println("add:", selected.Difference(running).Sorted())
	fmt.Println("keep:", selected.Intersection(running).Sorted())
	fmt.Println("remove:", running.Difference(selected).Sorted())
	fmt.Println("at a time:", budget.Of(len(selected)))
	// Output:
	// add: [web1 web3]
	// keep: [web2]
	// remove: [db1]
	// at a time: 2
}
