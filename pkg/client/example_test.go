package client_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/pkg/client"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const cacheSpec = `
node_selector: cache=yes
rollout: {min_ready: 100ms}
manifest:
  id: cache
  launchables:
    main: {launchable_type: exec, command: [sleep, "600"]}
`

// This runs a daemon on one node of the fleet that dsfarm dev starts, and removes it.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	fleet, err := client.New(client.Config{}) // $CONSUL_HTTP_ADDR says where Consul is
	if err != nil {
		fmt.Println(err)
		return
	}
	defer fleet.Close()

	result, err := fleet.Label(ctx, "spare1", labels.Set{"cache": "yes"}, client.LabelOptions{Create: true})
	fmt.Println(result.Changed, err)

	specs := map[types.SetID][]byte{"cache": []byte(cacheSpec)}
	result, err = fleet.Apply(ctx, specs, client.ApplyOptions{Source: "example", Cause: "try the client"})
	fmt.Println(result.Changed, err)

	cache := types.SetRef{Kind: types.DaemonSet, ID: "cache"}
	status, err := fleet.Wait(ctx, cache)
	fmt.Println(status.State, status.Available, "of", status.Desired, err)

	result, err = fleet.Delete(ctx, cache, client.DeleteOptions{})
	fmt.Println(result.Changed, err)

	_, err = fleet.Status(ctx, cache)
	fmt.Println(errors.Is(err, client.ErrNotFound))
	// Output:
	// [node/spare1] <nil>
	// [ds/cache] <nil>
	// converged 1 of 1 <nil>
	// [ds/cache] <nil>
	// true
}
