package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// clusterError is a dsfarm/cluster that this version cannot read.
type clusterError struct{ error }

// readCluster returns the store's id. Until a farm gives it one, the time of
// the node's registration stands in: that too is lost when the store is emptied.
func (a *agent) readCluster(ctx context.Context) (cluster.ID, error) {
	entry, err := a.client.Get(ctx, keys.Cluster)
	if err != nil {
		return "", err
	}
	a.unwatched.cluster = checksOf(entry)
	if entry.Exists() {
		identity, err := cluster.Parse(entry.Value)
		if err != nil {
			return "", clusterError{err}
		}
		return identity.ID, nil
	}
	entry, err = a.client.Get(ctx, keys.Nodes.Node(a.cfg.Node))
	if err != nil {
		return "", err
	}
	registered := decodeRecord(entry).Registered
	if registered.IsZero() {
		a.publishing.request()
		return "", errors.New("the node is not registered")
	}
	return cluster.ID(fmt.Sprint("unnamed-", registered.UnixNano())), nil
}
