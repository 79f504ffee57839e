package plan_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/internal/kv"
	"github.com/dsfarm/dsfarm/internal/report"
	"github.com/dsfarm/dsfarm/internal/status"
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
	record report.Node
	dead   bool
	// sick fails every pod; frozen keeps the last report and installs nothing.
	sick, frozen bool
	immune       bool
	skew         time.Duration
	told         map[types.PodID]string
}

// addHosts adds n hosts with role=web, named n01, n02 and on.
func (w *world) addHosts(n int, r runner) []types.NodeName {
	var names []types.NodeName
	for range n {
		h := &host{w: w, name: types.NodeName(fmt.Sprintf("n%02d", len(w.hosts)+1)), runner: r}
		h.record = report.Node{
			Conditions: []report.Condition{{Type: report.Ready, Status: true}},
			Capacity:   report.Capacity{MilliCPUs: 4000, MemoryBytes: 1000 << 20},
		}
		w.hosts[h.name] = h
		h.boot()
		names = append(names, h.name)
	}
	w.label("role=web", names...)
	return names
}

func (h *host) boot() {
	h.dead, h.told = false, map[types.PodID]string{}
	if h.runner == agent {
		h.w.put(keys.Nodes.Node(h.name), string(status.Encode(h.record)))
		h.w.commit(kv.Op{Verb: kv.Lock, Key: keys.Alives.Node(h.name), Session: "s"})
	}
}

// die leaves an agent's last health behind; P2's goes with its session.
func (h *host) die() {
	h.dead = true
	h.w.del(keys.Alives.Node(h.name))
	var health []string
	for _, pod := range h.w.state.Node(h.name).Pods {
		health = append(health, keys.P2Health(h.name, pod.ID))
	}
	h.w.del(health...)
}

func versionOf(manifest string) string {
	_, rest, _ := strings.Cut(manifest, "version: ")
	version, _, _ := strings.Cut(strings.ReplaceAll(rest, "}", "\n"), "\n")
	return version
}

// run installs each intent. A version that starts with "bad" fails its check, and
// one that starts with "fatal" kills the host.
func (h *host) run() {
	if h.dead || h.frozen || h.runner == nothing {
		return
	}
	node := h.w.state.Node(h.name)
	for i := len(node.Pods) - 1; i >= 0; i-- {
		pod := node.Pods[i]
		if _, owned := pod.Owner(); pod.Intent == nil && !owned {
			delete(h.told, pod.ID)
			h.w.del(keys.Realities.Pod(h.name, pod.ID), keys.Healths.Pod(h.name, pod.ID), keys.P2Health(h.name, pod.ID))
		}
		if pod.Intent == nil || pod.Intent.Revision == "" {
			continue
		}
		h.w.put(keys.Realities.Pod(h.name, pod.ID), pod.Intent.Text)
		version, health := versionOf(pod.Intent.Text), report.Passing
		if strings.HasPrefix(version, "fatal") && !h.immune {
			h.die()
			return
		}
		if h.sick || strings.HasPrefix(version, "bad") {
			health = report.Critical
		}
		h.tell(pod.ID, pod.Intent.Revision, health)
	}
}

func (h *host) tell(pod types.PodID, revision types.Revision, health report.HealthStatus) {
	clock := h.w.now.Add(h.skew)
	value := report.Health{ID: pod, Node: h.name, Service: pod, Status: health, Time: clock, Expires: clock.AddDate(100, 0, 0)}
	key := keys.P2Health(h.name, pod)
	if h.runner == agent {
		key, value.Revision = keys.Healths.Pod(h.name, pod), revision
	}
	if news := string(value.Revision) + string(health); h.told[pod] != news {
		h.told[pod] = news
		h.w.put(key, string(status.Encode(value)))
	}
}
