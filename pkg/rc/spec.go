// Package rc holds what is particular to a replication controller: its spec,
// and which nodes gain and lose a replica. It does no I/O.
package rc

import (
	"errors"
	"fmt"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Spec is a replication controller's spec, with defaults filled in.
type Spec struct {
	types.Spec
	Replicas int
	// PodLabels are put on each of the controller's pods.
	PodLabels labels.Set
	// Static keeps a replica on a node that is ineligible, draining or down.
	Static bool
	// ReplaceAfter is how long a node must be down for its replica to move.
	ReplaceAfter time.Duration
}

const defaultReplaceAfter = 5 * time.Minute

// Parse reads a replication controller's spec, in YAML or JSON. id is the last
// segment of the spec's key. An error gives the line, the field, the cause and
// the fix, and never quotes the manifest's config or env.
func Parse(id types.SetID, data []byte) (*Spec, error) {
	parsed := &Spec{Replicas: -1, ReplaceAfter: defaultReplaceAfter}
	shared, err := spec.Parse(id, data, document.Table{
		"replicas_desired":    document.Into(&parsed.Replicas, document.Count),
		"pod_labels":          document.Into(&parsed.PodLabels, podLabels),
		"allocation_strategy": document.Into(&parsed.Static, isStatic),
		"replace_after":       document.Into(&parsed.ReplaceAfter, document.Duration),
	})
	if err != nil {
		return nil, err
	}
	if parsed.Replicas < 0 {
		return nil, errors.New("replicas_desired is missing, and that never means zero; add it, or move the spec to daemon_sets/ for a pod on every selected node")
	}
	parsed.Spec = *shared
	return parsed, nil
}

func podLabels(node *yaml.Node) (labels.Set, error) {
	set := labels.Set{}
	err := document.Entries(node, func(key, value *yaml.Node) (err error) {
		if key.Value == "daemon_set_id" || key.Value == "replication_controller_id" {
			return fmt.Errorf("%s names a pod's owner, and only a farm sets it; remove it", key.Value)
		}
		set[key.Value], err = document.String(value)
		return err
	})
	return set, err
}

func isStatic(node *yaml.Node) (bool, error) {
	switch strategy, err := document.String(node); {
	case err != nil:
		return false, err
	case strategy == "dynamic_strategy":
		return false, nil
	case strategy == "static_strategy" || strategy == "":
		// P2 writes "" for a spec that predates strategies, and never moves its pods.
		return true, nil
	default:
		return false, fmt.Errorf("%s is not a strategy; write dynamic_strategy or static_strategy", document.QuoteName(strategy))
	}
}
