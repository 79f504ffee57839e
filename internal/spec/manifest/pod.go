package manifest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	defaultGracePeriod = time.Hour
	maxPort            = 65535
)

func (r *reader) manifest(root *yaml.Node) (*Manifest, error) {
	if root.Kind != yaml.MappingNode {
		return nil, document.Mismatch(root, "the manifest itself: a map with an id and launchables")
	}
	if err := r.tidy(root); err != nil {
		return nil, err
	}
	var (
		m                    = &Manifest{Config: []byte("{}\n")}
		oldPort              int
		oldHTTP              bool
		statusNode           = new(yaml.Node)
		configNode, initNode *yaml.Node
		requiresNode         *yaml.Node
	)
	err := r.fields(root, document.Table{
		"id":          document.Into(&m.ID, r.podID),
		"run_as":      document.Into(&m.RunAs, text),
		"launchables": document.Into(&m.Launchables, r.launchables),
		"config": func(node *yaml.Node) (err error) {
			configNode = node
			m.Config, err = config(node)
			return err
		},
		"artifacts": newField(r, "artifacts", &m.Artifacts, r.artifacts),
		"files":     newField(r, "files", &m.Files, files),
		"secrets":   newField(r, "secrets", &m.Secrets, secrets),
		"requires":  document.Keep(&requiresNode),
		"services":  newField(r, "services", &m.Services, services),
		"init":      document.Keep(&initNode),
		"ports":     document.Into(&m.Claims.Ports, r.ports),
		"status": func(node *yaml.Node) (err error) {
			statusNode = node
			m.Status, err = r.status(node)
			return err
		},
		"status_port": document.Into(&oldPort, r.statusPort),
		"status_http": document.Into(&oldHTTP, r.boolean),
		"resource_limits": func(node *yaml.Node) error {
			return r.fields(node, document.Table{"cgroup": document.Into(&m.Limits, r.cgroup)})
		},
		"termination_grace_period": document.Into(&m.TerminationGracePeriod, r.gracePeriod),
		"readonly":                 unused,
		"artifact_registry":        unused,
		"node_requirements":        unused,
		"min_health_percentage":    unused,
	})
	if err != nil {
		return nil, err
	}
	if m.ID == "" {
		return nil, document.Errorf(root, "the manifest has no id; add one, such as id: logship")
	}

	if initNode != nil {
		if m.Init, err = initOrder(initNode, m.Launchables); err != nil {
			r.refuseField(initNode, "init", err)
		}
	}
	if requiresNode != nil {
		if m.Requires, err = requires(requiresNode, m.ID); err != nil {
			r.refuseField(requiresNode, "requires", err)
		}
	}
	r.readLookups(m, root, configNode)
	m.Arches = commonArches(m.Artifacts)

	if oldPort != 0 && oldPort != m.Status.Port {
		r.warnIgnored(statusNode, "status_port is given too, and wins; keep one", "port")
		m.Status.Port = oldPort
	}
	r.judgeStatus(statusNode, m)
	r.warnIgnoredInPod(root)
	r.warnIgnoredInInit(initNode, m)
	m.Status.HTTP = oldHTTP || m.Status.HTTP
	m.Status.Path = "/" + strings.TrimPrefix(cmp.Or(m.Status.Path, defaultStatusPath), "/")
	m.TerminationGracePeriod = cmp.Or(m.TerminationGracePeriod, defaultGracePeriod)

	var sum Cgroup
	for _, l := range m.Launchables {
		sum.MilliCPUs = min(sum.MilliCPUs+l.Cgroup.MilliCPUs, maxMilliCPUs)
		sum.MemoryBytes = min(sum.MemoryBytes+l.Cgroup.MemoryBytes, maxMemoryBytes)
	}
	m.Claims.MilliCPUs = cmp.Or(m.Limits.MilliCPUs, sum.MilliCPUs)
	m.Claims.MemoryBytes = cmp.Or(m.Limits.MemoryBytes, sum.MemoryBytes)
	m.newUnits = r.newUnits
	m.Needs = m.needs()
	m.Base, m.frame = revision(root), frameOf(root)
	m.Revision = m.Base
	m.Warnings, m.Refusal = r.warnings, r.refusal
	return m, nil
}

// unused reads a field of P2's that only counts toward the revision.
func unused(*yaml.Node) error { return nil }

func config(node *yaml.Node) ([]byte, error) {
	if node.Kind != yaml.MappingNode {
		return nil, document.Mismatch(node, "a map of name: value")
	}
	return Render(node)
}

func (r *reader) ports(node *yaml.Node) ([]int, error) {
	switch node.Kind {
	case yaml.MappingNode:
		// P2 has no such field, so a live manifest may use the name its own way.
		r.warn(node.Line, "ports is a map and claims nothing; write a list, such as [9100]")
		return nil, nil
	case yaml.ScalarNode:
		node = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}
	}
	ports, err := document.List(node, port)
	slices.Sort(ports)
	return slices.Compact(ports), err
}

func port(node *yaml.Node) (int, error) {
	n, err := document.Int(node)
	if err == nil && (n < 1 || n > maxPort) {
		err = document.Errorf(node, "%d is not a port; write a number from 1 to %d", n, maxPort)
	}
	return n, err
}
