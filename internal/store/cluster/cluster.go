// Package cluster holds the values that say which store this is, and which farms
// serve it.
package cluster

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Format is the version of everything that this release stores in Consul.
const Format = 1

// ErrNewerFormat marks a store that a later release of dsfarm has written.
var ErrNewerFormat = errors.New("upgrade dsfarm")

// ID tells one Consul store from another, and from itself once emptied.
type ID string

// Identity is the value of dsfarm/cluster.
type Identity struct {
	Format int `json:"format"`
	ID     ID  `json:"id"`
}

// Parse reads dsfarm/cluster, and refuses a format that it does not know.
func Parse(value []byte) (Identity, error) {
	var c Identity
	err := json.Unmarshal(value, &c)
	switch {
	case c.Format > Format:
		return Identity{}, fmt.Errorf("%s has format %d and this version reads format %d: %w", keys.Cluster, c.Format, Format, ErrNewerFormat)
	case err != nil || c.Format < 1 || types.CheckName(c.ID) != nil:
		return Identity{}, fmt.Errorf(`%s is not of the form {"format":1,"id":"..."}; put the old value back, or delete the key to start a new cluster`, keys.Cluster)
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
