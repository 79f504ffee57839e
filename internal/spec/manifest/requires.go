package manifest

import (
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/order"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxRequires keeps the checks of a pod's requirements within one transaction.
const maxRequires = 16

// requires reads the ids of the pods that a pod needs on its node.
func requires(node *yaml.Node, own types.PodID) ([]types.PodID, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, document.Mismatch(node, "a list of pod ids, such as [logship]")
	}
	if len(node.Content) > maxRequires {
		return nil, fmt.Errorf("it names %d pods, and the limit is %d; leave out those that the others require", len(node.Content), maxRequires)
	}
	ids, err := document.List(node, func(item *yaml.Node) (types.PodID, error) {
		name, err := document.String(item)
		if err != nil {
			return "", err
		}
		if err := types.CheckName(name); err != nil {
			return "", fmt.Errorf("%w; write the id in the other pod's manifest, and not its set's name", err)
		}
		return types.PodID(name), nil
	})
	if err != nil {
		return nil, err
	}
	if slices.Contains(ids, own) {
		return nil, fmt.Errorf("%s is this pod's own id, so it could never start; remove it", own)
	}
	return order.Union(ids), nil
}
