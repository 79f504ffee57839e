// Package spec reads the spec fields that daemon sets and replication
// controllers share. Its errors give the line, the field, the cause and the
// fix; the caller adds the Consul key.
package spec

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/foreign"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const defaultTimeout = 10 * time.Minute

func defaults(id types.SetID) *types.Spec {
	return &types.Spec{
		ID:          id,
		MaxRemovals: types.Amount{Value: 25, Percent: true},
		Timeout:     defaultTimeout,
		Rollout: types.Rollout{
			MaxUnavailable:   types.Amount{Value: 10, Percent: true},
			MinReady:         10 * time.Second,
			ProgressDeadline: 10 * time.Minute,
		},
	}
}

// Parse reads the spec stored under id. extra holds the fields of one kind of
// set; a function in it is not called for a field that is absent or null.
func Parse(id types.SetID, data []byte, extra document.Table) (*types.Spec, error) {
	spec, err := parse(id, data, extra)
	return spec, foreign.Explain(data, err)
}

func parse(id types.SetID, data []byte, extra document.Table) (*types.Spec, error) {
	if err := types.CheckName(id); err != nil {
		return nil, fmt.Errorf("the key's last segment cannot be a set's id: %w", err)
	}
	root, err := document.Parse(data)
	if errors.Is(err, document.ErrEmpty) || err == nil && isBlank(root) {
		return nil, fmt.Errorf("%w; put a spec there, or delete the key to remove the set and its pods", document.ErrEmpty)
	}
	if err != nil {
		return nil, err
	}
	if root.Kind == yaml.ScalarNode {
		return nil, document.Errorf(root, "found plain text, not a spec; to store a file, write @ before its name: consul kv put KEY @FILE")
	}

	d := decoder{spec: defaults(id)}
	table := d.table()
	maps.Copy(table, extra)
	if err := foreign.Names.Fields(root, table); err != nil {
		return nil, err
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	return d.spec, nil
}

func isBlank(root *yaml.Node) bool {
	return document.IsNull(root) || root.Value == "" && len(root.Content) == 0
}

// A decoder fills in a spec, and keeps what must wait for the other fields.
type decoder struct {
	spec *types.Spec
	// selectors has one entry for each of node_selector and node_affinity that is given.
	selectors           []labels.Selector
	podID, overrideList *yaml.Node
}

func (d *decoder) table() document.Table {
	s := d.spec
	return document.Table{
		"id":            d.id,
		"cluster_name":  document.Into(&s.ClusterName, document.String),
		"disabled":      document.Into(&s.Disabled, document.Bool),
		"manifest":      d.manifest,
		"overrides":     document.Keep(&d.overrideList),
		"pod_id":        document.Keep(&d.podID),
		"node_selector": d.selectBy(nodeSelector),
		"node_affinity": d.selectBy(nodeAffinity),
		"node_name":     document.Into(&s.NodeName, name[types.NodeName]),
		"tolerations":   document.Into(&s.Tolerations, d.tolerations),
		"max_removals":  document.Into(&s.MaxRemovals, Amount),
		"removal_grace": document.Into(&s.RemovalGrace, document.Duration),
		"min_health":    document.Into(&s.MinHealth, document.Count),
		"timeout":       document.Into(&s.Timeout, d.timeout),
		"rollout":       d.rollout,
		"alerts":        document.Into(&s.Alerts, alerts),
	}
}

func (d *decoder) finish() error {
	s := d.spec
	if s.Manifest.ID == "" {
		return errors.New("manifest is missing; add one, as a map or a string, with the pod's id and launchables")
	}
	if d.overrideList != nil {
		if err := d.overrides(d.overrideList); err != nil {
			return document.InField("overrides", d.overrideList, err)
		}
	}
	if d.podID != nil {
		podID, err := document.String(d.podID)
		if podID != "" && types.PodID(podID) != s.Manifest.ID {
			err = fmt.Errorf("%s differs from the manifest's id %q; remove pod_id or make them agree", document.QuoteName(podID), s.Manifest.ID)
		}
		if err != nil {
			return document.InField("pod_id", d.podID, err)
		}
	}
	if len(d.selectors) == 0 && s.NodeName == "" {
		return errors.New(`node_selector, node_affinity and node_name are all missing or have no value; give one, or node_selector: "" for every node`)
	}
	s.Selector = labels.All(d.selectors...)
	return nil
}

func (d *decoder) warn(node *yaml.Node, field, message string) {
	d.spec.Warnings = append(d.spec.Warnings, fmt.Sprintf("line %d: %s: %s", node.Line, field, message))
}

func (d *decoder) id(node *yaml.Node) error {
	id, err := document.String(node)
	if err == nil && types.SetID(id) != d.spec.ID {
		return fmt.Errorf("%s differs from the key's last segment %q; remove id or make them agree (a pod's id goes under manifest)", document.QuoteName(id), d.spec.ID)
	}
	return err
}

func (d *decoder) selectBy(read func(*yaml.Node) (labels.Selector, error)) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		selector, err := read(node)
		d.selectors = append(d.selectors, selector)
		return err
	}
}

func (d *decoder) manifest(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		m, err := manifest.FromNode(node)
		if err != nil {
			return err
		}
		d.spec.Manifest = m.Manifest
		for _, warning := range m.Warnings {
			d.spec.Warnings = append(d.spec.Warnings, "manifest: "+warning)
		}
		return nil
	}
	m, err := wholeManifest(node)
	if err != nil {
		return err
	}
	d.spec.Manifest = m.Manifest
	for _, warning := range m.Warnings {
		d.warn(node, "manifest", withinText+warning)
	}
	return nil
}

// withinText says that a line counts from the start of a string.
const withinText = "in its text, "

// wholeManifest reads a manifest in a string. One that was copied from an intent loses
// that node's values.
func wholeManifest(node *yaml.Node) (m *manifest.Manifest, err error) {
	_, text, err := manifest.CutValues([]byte(node.Value))
	if err == nil {
		m, err = manifest.Parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf(withinText+"%w", err)
	}
	return m, nil
}

func name[Name ~string](node *yaml.Node) (Name, error) {
	text, err := document.String(node)
	if err != nil {
		return "", err
	}
	if err := types.CheckName(text); err != nil {
		return "", document.Errorf(node, "%w", err)
	}
	return Name(text), nil
}
