package api

import (
	"encoding/json"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Member is a farm that is alive.
type Member struct {
	cluster.Farm
	Leader  bool       `json:"leader"`
	Session kv.Session `json:"-"`
}

// Members returns the live farms. A key that no session holds is not one.
func Members(state *fleet.State) []Member {
	members := []Member{}
	for _, entry := range state.Entries(keys.Farms) {
		member := Member{Session: entry.Session, Leader: entry.Session == state.Entry(keys.Leader).Session}
		if entry.Session != "" && json.Unmarshal(entry.Value, &member.Farm) == nil {
			members = append(members, member)
		}
	}
	return members
}

// Holder returns the live farm that holds a lock, if one does.
func Holder(members []Member, lock kv.Entry) (Member, bool) {
	for _, member := range members {
		if member.Session == lock.Session {
			return member, true
		}
	}
	return Member{}, false
}
