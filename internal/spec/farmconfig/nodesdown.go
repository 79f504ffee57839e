package farmconfig

import (
	"errors"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// NodesDown says when that alert fires: once more than Above of the nodes have been
// down For so long.
type NodesDown struct {
	Above types.Amount
	For   time.Duration
}

// DefaultNodesDown has the value of each field that farm.yaml leaves out.
var DefaultNodesDown = NodesDown{Above: types.Amount{Value: 10, Percent: true}, For: 2 * time.Minute}

func nodesDown(section *yaml.Node) (NodesDown, error) {
	n := DefaultNodesDown
	err := sectionFields(section, document.Table{
		"above": document.Into(&n.Above, spec.Amount),
		"for":   document.Into(&n.For, downTime),
	})
	return n, err
}

func downTime(node *yaml.Node) (time.Duration, error) {
	d, err := document.Duration(node)
	if err == nil && d == 0 {
		err = errors.New("zero would page for every restart of Consul; write a duration such as 2m")
	}
	return d, err
}
