package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	manifests "github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/intent"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// runner is what runs a host's pods.
type runner uint8

const (
	agent runner = iota
	preparer
	nothing
)

// host plays one node.
type host struct {
	w      *world
	name   types.NodeName
	runner runner
	record nodeinfo.Node
	dead   bool
	// sick fails every pod; frozen keeps the last report and installs nothing.
	sick, frozen bool
	immune       bool
	skew         time.Duration
	told         map[types.PodID]string
	// pods are those of which the host has ever had an intent.
	pods []types.PodID
	// runs is the version of pod "app" that the host has reported as installed.
	runs string
	// text is that pod's manifest, and secret the value that it was installed with.
	text, secret string
	// asks is the turn that the host waits for, and asked the secret that it is for.
	asks    nodeinfo.Turn
	asked   string
	healthy bool
	// oldAgent never says that it has outlived min_ready.
	oldAgent bool
	// doubts is set from a restore until pod "app" has the intent of what it runs.
	doubts bool
	// restarts is the count in the host's reports. toldAt is when each last changed.
	restarts int
	toldAt   map[types.PodID]time.Time
}

func (h *host) hearOf(pod types.PodID) {
	if !slices.Contains(h.pods, pod) {
		h.pods = append(h.pods, pod)
	}
}

// addHosts adds n hosts with role=web, named n01, n02 and on.
func (w *world) addHosts(n int, r runner) []types.NodeName {
	var names []types.NodeName
	for range n {
		h := &host{w: w, name: types.NodeName(fmt.Sprintf("n%02d", len(w.hosts)+1)), runner: r}
		h.record = nodeinfo.Node{
			Conditions: []nodeinfo.Condition{{Type: nodeinfo.Ready, Status: true}},
			Capacity:   nodeinfo.Capacity{MilliCPUs: 4000, MemoryBytes: 1000 << 20},
		}
		w.hosts[h.name] = h
		h.boot()
		names = append(names, h.name)
	}
	w.label("role=web", names...)
	return names
}

func (h *host) boot() {
	h.dead, h.told, h.toldAt = false, map[types.PodID]string{}, map[types.PodID]time.Time{}
	if h.runner == agent {
		h.w.put(keys.Nodes.Node(h.name), string(status.Encode(h.record)))
		h.w.commit(kv.Op{Verb: kv.Lock, Key: keys.Alives.Node(h.name), Session: "s"})
	}
}

// die leaves an agent's last health behind; P2's goes with its session.
func (h *host) die() {
	h.dead = true
	gone := []string{keys.Alives.Node(h.name)}
	for _, pod := range h.pods {
		gone = append(gone, keys.P2Health(h.name, pod))
	}
	h.healthy = false
	h.w.del(gone...)
}

func versionOf(manifest string) string {
	_, rest, _ := strings.Cut(manifest, "version: ")
	version, _, _ := strings.Cut(strings.ReplaceAll(rest, "}", "\n"), "\n")
	return version
}

var parsedManifests sync.Map

// parsed returns nil for text that is no manifest.
func parsed(text []byte) *types.Manifest {
	known, ok := parsedManifests.Load(string(text))
	if !ok {
		var m *types.Manifest
		if whole, err := manifests.Parse(text); err == nil {
			m = &whole.Manifest
		}
		known, _ = parsedManifests.LoadOrStore(string(text), m)
	}
	return known.(*types.Manifest)
}

// run installs each intent. An agent keeps a pod that has lost its intent but not
// its owner; a preparer does not.
func (h *host) run() {
	for _, pod := range h.pods {
		if h.dead || h.frozen || h.runner == nothing {
			return
		}
		intent := h.w.store[keys.Intents.Pod(h.name, pod)]
		owned := ownerIn(h.w.store[keys.PodLabels.Pod(h.name, pod)].Value).ID != ""
		h.doubts = h.doubts && (pod != "app" || versionOf(string(intent.Value)) != h.runs)
		if h.doubts && pod == "app" {
			h.start(parsed([]byte(h.text)))
		} else if m := parsed(intent.Value); m != nil {
			h.start(m)
		} else if !intent.Exists() && (h.runner == preparer || !owned) {
			h.stop(pod)
		} else if pod == "app" && h.runs != "" {
			h.start(parsed([]byte(h.text)))
		}
	}
}

// start acts on how the version begins. "bad" fails its check. "fatal" kills the
// host once it has written reality, and "crash" before it can. A secret, or the label
// az, can be bad too.
func (h *host) start(m *types.Manifest) {
	version := versionOf(m.Text)
	if strings.HasPrefix(version, "crash") && !h.immune {
		h.die()
		return
	}
	if m.ID == "app" {
		h.readSecret(m.Text)
	}
	fatal, health := (strings.HasPrefix(version, "fatal") || h.secret == "fatal") && !h.immune, nodeinfo.Passing
	if h.sick || fatal || strings.HasPrefix(version, "bad") || h.secret == "bad" || strings.Contains(m.Text, `"az":"bad"`) {
		health = nodeinfo.Critical
	}
	if m.ID == "app" {
		h.runs, h.text, h.healthy = version, m.Text, health == nodeinfo.Passing
	}
	h.w.put(keys.Realities.Pod(h.name, m.ID), m.Text)
	if fatal {
		h.die()
	} else {
		h.tell(m.ID, m.Revision, health)
	}
}

// readSecret applies the world's secret with a new manifest, and otherwise asks to.
func (h *host) readSecret(text string) {
	switch {
	case !strings.Contains(text, "secrets"):
		h.secret, h.asks = "", ""
	case text != h.text || h.secret == h.w.secret:
		h.secret, h.asks = h.w.secret, ""
	case h.asks == "" || h.asked != h.w.secret:
		h.asks, h.asked = nodeinfo.Turn(fmt.Sprint(h.name, "-", h.w.index)), h.w.secret
	}
}

func (h *host) stop(pod types.PodID) {
	delete(h.told, pod)
	if pod == "app" {
		h.runs, h.text, h.healthy = "", "", false
	}
	h.w.del(keys.Realities.Pod(h.name, pod), keys.Healths.Pod(h.name, pod), keys.P2Health(h.name, pod))
}

func (h *host) tell(pod types.PodID, revision types.Revision, health nodeinfo.HealthStatus) {
	clock := h.w.now.Add(h.skew)
	value := nodeinfo.Health{ID: pod, Node: h.name, Service: pod, Status: health, Time: clock, Expires: clock.AddDate(100, 0, 0)}
	key := keys.P2Health(h.name, pod)
	if h.runner == agent {
		key, value.Revision, value.Restarts = keys.Healths.Pod(h.name, pod), revision, h.restarts
	}
	value.Asks = h.asks
	if h.doubts {
		value.Kept = "spell"
	}
	news := fmt.Sprint(value.Revision, health, value.Restarts, value.Kept, value.Asks, ";")
	if !strings.HasPrefix(h.told[pod], news) {
		h.toldAt[pod] = h.w.now
	}
	asked := intent.StampOf(h.w.store[keys.Intents.Pod(h.name, pod)]).MinReady
	if h.runner == agent && !h.oldAgent && health == nodeinfo.Passing && h.w.now.Sub(h.toldAt[pod]) >= asked {
		value.Steady = int(asked.Seconds())
	}
	news += fmt.Sprint(" ", value.Steady)
	if h.told[pod] != news {
		h.told[pod] = news
		h.w.put(key, string(status.Encode(value)))
	}
}
