package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// nodesPerRack is how many nodes a set gets by selecting one rack.
const nodesPerRack = 4

// world is a simulated fleet. It does not change once it has been stored.
type world struct {
	rng *rand.Rand
	// nodes is in name order, in which a farm takes them.
	nodes []*node
	sets  []*set
}

type node struct {
	name   types.NodeName
	labels labels.Set
	// id is the node's machine id, and one of its labels.
	id string
	// without, unless empty, is the value of a label that keeps one set off the
	// node until a trial removes it.
	without types.SetID
}

// newWorld depends only on its arguments, whichever scenarios ran before.
func newWorld(seed uint64, size int) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, uint64(size)))}
	names := newNamer(w.rng)
	for i := range size {
		role, site := skewed(w.rng, roles), skewed(w.rng, sites)
		w.nodes = append(w.nodes, w.newNode(names.next(role, site), role, site, rackName(i/nodesPerRack)))
	}
	slices.SortFunc(w.nodes, func(a, b *node) int { return cmp.Compare(a.name, b.name) })
	return w
}

func (w *world) newNode(name types.NodeName, role, site, rack string) *node {
	id := fmt.Sprintf("%016x%016x", w.rng.Uint64(), w.rng.Uint64())
	return &node{name: name, id: id, labels: labels.Set{"env": "prod", "role": role, "site": site, "rack": rack, "machine": id}}
}

func rackName(i int) string { return fmt.Sprintf("r%05d", i) }

// pod is one set on one node.
type pod struct {
	node *node
	set  *set
}

func (p pod) key(tree keys.Tree) string { return tree.Pod(p.node.name, p.set.manifest.ID) }

// withhold keeps one of the sets off each of count random nodes, and returns
// the pods that are then missing.
func (w *world) withhold(count int, sets []*set) []pod {
	var missing []pod
	for _, n := range shuffled(w.rng, w.nodes) {
		if len(missing) == count {
			break
		}
		choices := slices.DeleteFunc(slices.Clone(sets), func(s *set) bool { return !s.selects(n) })
		if n.without == "" && len(choices) > 0 {
			s := choices[w.rng.IntN(len(choices))]
			n.without = s.ref.ID
			missing = append(missing, pod{n, s})
		}
	}
	return missing
}

// pods returns a set's pods in name order, less those withheld.
func (w *world) pods(s *set) []pod {
	var pods []pod
	for _, n := range w.nodes {
		if s.selects(n) {
			pods = append(pods, pod{n, s})
		}
	}
	return pods
}

// set is a daemon set at one version.
type set struct {
	ref types.SetRef
	// rack is the one rack that the set selects, or empty for all.
	rack      string
	version   int
	spec      []byte
	manifest  types.Manifest
	blueprint *blueprint.Blueprint
	// given holds a given for each role and site that has been asked for.
	given sync.Map
}

// given is what one node should run.
type given struct {
	revision types.Revision
	intent   []byte
}

func (p pod) given() given {
	kind := [2]string{p.node.labels["role"], p.node.labels["site"]}
	known, ok := p.set.given.Load(kind)
	if !ok {
		m, _ := p.set.blueprint.Pick(p.node.labels).For(blueprint.Node{Labels: p.node.labels}) // every node has a site
		known = given{m.Revision, m.Intent()}
		p.set.given.Store(kind, known)
	}
	return known.(given)
}

// placed reports whether an entry is the pod's intent.
func (p pod) placed(entry kv.Entry) bool { return bytes.Equal(entry.Value, p.given().intent) }

const specFormat = `node_selector: %[1]s
rollout:
  min_ready: 1s
  by: site
overrides:
  - when: role=db
    manifest: {config: {flush_interval: 60s}}
  - when: role=cache
    manifest: {config: {spool: null}}
manifest:
  id: %[2]s
  run_as: daemon
  status: {port: 9100, http: true, path: /ready}
  launchables:
    main:
      launchable_type: exec
      command: [/opt/%[2]s/1.%[3]d.0/bin/%[2]s, --listen, "127.0.0.1:9100"]
      env: {LOG_LEVEL: info, GOMAXPROCS: "2", SITE: "${{ node.labels.site }}"}
  config:
    set: %[4]s
    upstream: collector.service.consul:4317
    flush_interval: 10s
    spool: /var/spool/%[2]s
`

func newSet(id types.SetID, podID types.PodID, rack string, version int) *set {
	selector := "env=prod,without!=" + string(id)
	if rack != "" {
		selector += ",rack=" + rack
	}
	text := fmt.Appendf(nil, specFormat, selector, podID, version, id)
	spec, err := ds.Parse(id, text)
	if err != nil {
		panic(err) // the spec is this file's own
	}
	return &set{
		ref: types.SetRef{Kind: types.DaemonSet, ID: id}, rack: rack, version: version,
		spec: text, manifest: spec.Manifest, blueprint: blueprint.New(spec.Manifest, spec.Overrides),
	}
}

// everywhere returns a set for every node, with a pod id of its own.
func everywhere(id string) *set { return newSet(types.SetID(id), types.PodID(id), "", 0) }

func (s *set) nextVersion() *set { return newSet(s.ref.ID, s.manifest.ID, s.rack, s.version+1) }

func (s *set) selects(n *node) bool {
	return n.without != s.ref.ID && (s.rack == "" || s.rack == n.labels["rack"])
}
