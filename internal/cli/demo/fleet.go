package demo

import (
	"context"
	"embed"
	"fmt"
	"os"
	"strings"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// specs holds copies of examples/, which a test keeps equal.
//
//go:embed specs
var specs embed.FS

var sets = []types.SetRef{
	{Kind: types.DaemonSet, ID: "logs"},
	{Kind: types.DaemonSet, ID: "monitor"},
	{Kind: types.ReplicationController, ID: "shop"},
}

// forgetRealCluster drops the variables that hold the address, token and prefix
// of a real cluster, so that no part of the demo can reach it.
func forgetRealCluster() error {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "CONSUL_") || name == "DSFARM_PREFIX" {
			if err := os.Unsetenv(name); err != nil {
				return fmt.Errorf("unset %s: %w", name, err)
			}
		}
	}
	return nil
}

// seed writes the example sets.
func seed(ctx context.Context, settings consul.Config) error {
	client, err := consul.New(settings)
	if err != nil {
		return err
	}
	defer client.Close()
	var ops []kv.Op
	for _, set := range sets {
		spec, err := specs.ReadFile("specs/" + string(set.ID) + ".yaml")
		if err != nil {
			return fmt.Errorf("read an example: %w", err)
		}
		ops = append(ops, kv.Put(keys.Spec(set), 0, spec))
	}
	if _, err := client.Txn(ctx, ops...); err != nil {
		return fmt.Errorf("write the example sets: %w", err)
	}
	return nil
}
