// Package types is dsfarm's vocabulary: the names of nodes, pods and sets, a
// pod's manifest, the fields that every kind of set has, and sets of nodes.
// It does no I/O.
package types

import (
	"errors"
	"fmt"
)

// NodeName names a host. It is the last segment of the host's labels/node/ key.
type NodeName string

// PodID is a manifest's id. A node runs at most one pod with a given id.
type PodID string

// SetID names a daemon set or a replication controller. It is the last segment
// of the key that holds the set's spec.
type SetID string

// Kind tells daemon sets from replication controllers. Its value is the Consul
// folder that holds specs of that kind.
type Kind string

// The kinds of set.
const (
	DaemonSet             Kind = "daemon_sets"
	ReplicationController Kind = "replication_controllers"
)

// SetRef identifies one set of either kind.
type SetRef struct {
	Kind Kind  `json:"kind"`
	ID   SetID `json:"id"`
}

// String returns the name that people use for the set: ds/logs or rc/app.
func (r SetRef) String() string {
	if r.Kind == ReplicationController {
		return "rc/" + string(r.ID)
	}
	return "ds/" + string(r.ID)
}

// maxNameLength is the longest DNS name, and fits in a file name.
const maxNameLength = 253

// CheckName reports why name cannot be a node name, a pod id or a set id.
// Names become segments of Consul keys and of file paths, so they are limited
// to what is safe in both.
func CheckName[Name ~string](name Name) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case len(name) > maxNameLength:
		return fmt.Errorf("the name is %d bytes long; the limit is %d", len(name), maxNameLength)
	case name == "." || name == "..":
		return fmt.Errorf("%q cannot be a name; choose another", name)
	}
	for _, r := range string(name) {
		if !isNameRune(r) {
			return fmt.Errorf("the name %q contains %q; use only letters, digits, '_', '.' and '-'", name, r)
		}
	}
	return nil
}

func isNameRune(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' || r == '.' || r == '-'
}
