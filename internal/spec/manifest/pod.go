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
	defaultStatusPath  = "/_status"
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
		m                     = &Manifest{Config: []byte("{}\n")}
		oldPort, graceSeconds int
		oldHTTP               bool
		configNode, initNode  *yaml.Node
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
		"artifacts":   newField(r, "artifacts", &m.Artifacts, r.artifacts),
		"files":       newField(r, "files", &m.Files, files),
		"secrets":     newField(r, "secrets", &m.Secrets, secrets),
		"init":        document.Keep(&initNode),
		"ports":       document.Into(&m.Claims.Ports, r.ports),
		"status":      document.Into(&m.Status, r.status),
		"status_port": document.Into(&oldPort, r.statusPort),
		"status_http": document.Into(&oldHTTP, r.boolean),
		"resource_limits": func(node *yaml.Node) error {
			return r.fields(node, document.Table{"cgroup": document.Into(&m.Limits, r.cgroup)})
		},
		"termination_grace_period": document.Into(&graceSeconds, r.integer),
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
	r.readLookups(m, root, configNode)
	m.Arches = commonArches(m.Artifacts)

	m.Status.Port = cmp.Or(oldPort, m.Status.Port)
	m.Status.HTTP = oldHTTP || m.Status.HTTP
	m.Status.Path = "/" + strings.TrimPrefix(cmp.Or(m.Status.Path, defaultStatusPath), "/")
	m.TerminationGracePeriod = cmp.Or(time.Duration(max(0, graceSeconds))*time.Second, defaultGracePeriod)

	var sum Cgroup
	for _, l := range m.Launchables {
		sum.MilliCPUs = min(sum.MilliCPUs+l.Cgroup.MilliCPUs, maxMilliCPUs)
		sum.MemoryBytes = min(sum.MemoryBytes+l.Cgroup.MemoryBytes, maxMemoryBytes)
	}
	m.Claims.MilliCPUs = cmp.Or(m.Limits.MilliCPUs, sum.MilliCPUs)
	m.Claims.MemoryBytes = cmp.Or(m.Limits.MemoryBytes, sum.MemoryBytes)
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
	return render(node)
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
	ports, err := document.List(node, func(item *yaml.Node) (int, error) {
		port, err := document.Int(item)
		if err == nil && (port < 1 || port > maxPort) {
			err = document.Errorf(item, "%d is not a port; write a number from 1 to %d", port, maxPort)
		}
		return port, err
	})
	slices.Sort(ports)
	return slices.Compact(ports), err
}

func (r *reader) status(node *yaml.Node) (Status, error) {
	var s Status
	err := r.fields(node, document.Table{
		"port":           document.Into(&s.Port, r.statusPort),
		"http":           document.Into(&s.HTTP, r.boolean),
		"path":           document.Into(&s.Path, text),
		"localhost_only": document.Into(&s.LocalhostOnly, r.boolean),
		"command":        document.Into(&s.Command, command),
	})
	r.checkArguments(node, "status.command", s.Command)
	return s, err
}

// statusPort keeps an impossible port. Dropping it would make the pod always pass.
func (r *reader) statusPort(node *yaml.Node) (int, error) {
	port, err := r.integer(node)
	if port < 0 || port > maxPort {
		r.warn(node.Line, "the status port is not from 1 to %d, so the pod cannot pass its check", maxPort)
	}
	return port, err
}
