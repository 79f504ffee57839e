package plan_test

import (
	"fmt"
	"math"
	"time"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// wish is what the simulated operator asks of a set.
type wish struct {
	selector, version, tolerates, waves      string
	budget, removals                         amount
	canary, replicas, minHealth, maxStarting int
	minReady, grace                          time.Duration
	paused, manual, rollback, static         bool
	disabled, broken                         bool
}

type amount struct {
	n       int
	percent bool
}

func (a amount) String() string {
	if a.percent {
		return fmt.Sprint(a.n, "%")
	}
	return fmt.Sprint(a.n)
}

func (a amount) of(total int) int {
	if a.percent {
		return int(math.Ceil(float64(a.n*total) / 100))
	}
	return a.n
}

func (w *wish) spec(kind types.Kind) string {
	promote := map[bool]string{true: "manual", false: "auto"}[w.manual && w.canary > 0]
	spec := fmt.Sprintf("node_selector: %q\nmanifest: %s\ndisabled: %t\nmax_removals: %s\nremoval_grace: %s\nmin_health: %d\ntolerations: [%s]\ntimeout: 90s\n"+
		"rollout: {max_unavailable: %s, min_ready: %s, canary: %d, promote: %s, max_starting: %d, paused: %t, auto_rollback: %t, progress_deadline: 2m%s}\n",
		w.selector, manifest(w.version), w.disabled, w.removals, w.grace, w.minHealth, w.tolerates,
		w.budget, w.minReady, w.canary, promote, w.maxStarting, w.paused, w.rollback, w.waves)
	if kind == types.ReplicationController {
		spec += replicas(w.replicas) + "\nreplace_after: 1m\n"
		if w.static {
			spec += "allocation_strategy: static_strategy\n"
		}
	}
	if w.broken {
		spec += "oops: true"
	}
	return spec
}

// unreadable is a value of a node's labels.
const unreadable = "{oops"

// selects takes a node's labels as they were written, or "" if it has none.
func (w *wish) selects(labels string) bool {
	switch {
	case w == nil || labels == "" || labels == unreadable:
		return false
	case w.selector == "role!=web":
		return labels != "role=web"
	default:
		return w.selector == "" || w.selector == labels
	}
}

// frozen reports whether the set must leave its pods as they are.
func (w *wish) frozen() bool { return w != nil && (w.disabled || w.broken) }
