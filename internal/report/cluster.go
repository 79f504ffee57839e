package report

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Format is the version of everything that this release stores in Consul.
const Format = 1

// ErrNewerFormat marks a store that a later release of dsfarm has written.
var ErrNewerFormat = errors.New("upgrade dsfarm")

// ClusterID tells one Consul store from another, and from itself once emptied.
type ClusterID string

// Cluster is the value of dsfarm/cluster.
type Cluster struct {
	Format int       `json:"format"`
	ID     ClusterID `json:"id"`
}

// ParseCluster reads dsfarm/cluster, and refuses a format that it does not know.
func ParseCluster(value []byte) (Cluster, error) {
	var c Cluster
	err := json.Unmarshal(value, &c)
	switch {
	case c.Format > Format:
		return Cluster{}, fmt.Errorf("%s has format %d and this version reads format %d: %w", keys.Cluster, c.Format, Format, ErrNewerFormat)
	case err != nil || c.Format < 1 || types.CheckName(c.ID) != nil:
		return Cluster{}, fmt.Errorf(`%s is not of the form {"format":1,"id":"..."}; put the old value back, or delete the key to start a new cluster`, keys.Cluster)
	}
	return c, nil
}

// Farm is the value of dsfarm/farms/<session>, which a live farm holds.
type Farm struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Senders names the places to which the farm sends alerts when it leads.
	Senders []string `json:"senders"`
}
