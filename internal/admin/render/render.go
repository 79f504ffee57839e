// Package render shows what a set's spec would run on one node. It reads no secret.
package render

import (
	"context"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/admin/explain"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Pod is a set's pod as one node would have it.
type Pod struct {
	Set      string         `json:"set"`
	Node     types.NodeName `json:"node"`
	Selected bool           `json:"selected"`
	// Override is the number, from 1, of the override that matches the node.
	Override int            `json:"override,omitempty"`
	Revision types.Revision `json:"revision"`
	// Manifest is YAML.
	Manifest string `json:"manifest"`
}

// Node renders a set's stored spec for one node.
func Node(ctx context.Context, client *consul.Client, ref types.SetRef, name types.NodeName) (Pod, error) {
	state := fleet.New()
	if err := view.Into(ctx, client, state, view.Node(name).And(view.Request{Keys: []string{keys.Spec(ref)}})); err != nil {
		return Pod{}, err
	}
	switch set, node := state.Set(ref), state.Node(name); {
	case set == nil:
		return Pod{}, explain.ErrNoSet
	case set.Err != nil:
		return Pod{}, fmt.Errorf("%s: %w", client.Prefix().Full(set.Entry.Key), set.Err)
	case node.Empty():
		return Pod{}, explain.ErrNoNode
	case node.LabelsErr != nil:
		return Pod{}, fmt.Errorf("%s: %w", client.Prefix().Full(keys.NodeLabels.Node(name)), node.LabelsErr)
	default:
		return podOn(set, node)
	}
}

func podOn(set *fleet.Set, node *fleet.Node) (Pod, error) {
	facts := blueprint.Node{Labels: node.Labels, Arch: node.Arch()}
	if intent := node.Pod(set.Spec.Manifest.ID).Intent; intent != nil {
		facts.Turn, facts.Has = intent.Values.Turn, intent
	}
	variant := set.Blueprint.Pick(node.Labels)
	m, missing := variant.For(facts)
	if key := set.Blueprint.Awaits(node.Labels, node.Labelling.Unknown); key != "" {
		missing = blueprint.Missing{Unknown: key}
	}
	if missing != (blueprint.Missing{}) {
		return Pod{}, fmt.Errorf("%s cannot run on %s: %s", set.Ref, node.Name, missing)
	}
	whole, err := manifest.Parse(m.Intent())
	if err != nil {
		return Pod{}, err
	}
	text, err := whole.Show(func(name lookup.Name) (string, error) { return valueOn(node, name), nil })
	return Pod{
		Set: set.Ref.String(), Node: node.Name, Selected: node.SelectedBy(set.Spec),
		Override: variant.Override, Revision: m.Revision, Manifest: string(text),
	}, err
}

func valueOn(node *fleet.Node, name lookup.Name) string {
	switch {
	case name.Kind == lookup.NodeName:
		return string(node.Name)
	case name.Kind == lookup.NodeArch && node.Arch() != "":
		return string(node.Arch())
	case name.Kind == lookup.NodeAddress && node.Record != nil && node.Record.Address != "":
		return node.Record.Address
	default:
		return "<" + name.String() + ">"
	}
}
