package ds

import (
	"errors"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Parse reads a daemon set's spec, in YAML or JSON, and fills in the defaults.
// id is the last segment of the spec's key. An error gives the line, the field,
// the cause and the fix, and never quotes the manifest's config or env.
func Parse(id types.SetID, data []byte) (*types.Spec, error) {
	return spec.Parse(id, data, document.Table{
		"replicas_desired":    wrongKind,
		"pod_labels":          wrongKind,
		"allocation_strategy": wrongKind,
		"replace_after":       wrongKind,
	})
}

func wrongKind(*yaml.Node) error {
	return errors.New("a daemon set has no such field; a spec with it belongs under replication_controllers/, so move the spec or remove the field")
}
