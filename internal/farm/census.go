package farm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/metrics"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
)

// maxVersions bounds the series of dsfarm_agents, since a node may report any text as its version.
const maxVersions = 20

// addCensuses adds the metrics that count what is in the view. Every farm has the same.
func (f *Farm) addCensuses() {
	add := func(name, help string, count func(*fleet.State, metrics.Tally)) {
		f.cfg.Metrics.Census(name, help, func(tally metrics.Tally) {
			if loaded, _ := f.view.Health(); loaded {
				f.view.Read(func(state *fleet.State) { count(state, tally) })
			}
		})
	}
	add("nodes_by_state", "Nodes that have a labels key, by state.", countNodes)
	add("agents", "Agents that are alive, by version.", countAgents)
	add("alerts_open", "Stored alerts that are not resolved, silenced ones too.", countAlerts)
}

func countNodes(state *fleet.State, tally metrics.Tally) {
	counts := map[api.NodeState]int{api.Ready: 0, api.NotReady: 0, api.Down: 0, api.NoAgent: 0}
	for node := range state.Nodes() {
		if node.Exists() {
			counts[api.StateOf(node)]++
		}
	}
	for is, count := range counts {
		tally(count, metrics.Label{Name: "state", Value: string(is)})
	}
}

func countAgents(state *fleet.State, tally metrics.Tally) {
	counts := map[string]int{}
	for node := range state.Nodes() {
		if node.Record != nil && node.Alive {
			counts[cmp.Or(node.Record.AgentVersion, "unknown")]++
		}
	}
	commonest := func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
	for i, version := range slices.SortedFunc(maps.Keys(counts), commonest) {
		label := metrics.Label{Name: "version", Value: words.Clip(version)}
		if i >= maxVersions {
			label.Value = "other"
		}
		tally(counts[version], label)
	}
}

func countAlerts(state *fleet.State, tally metrics.Tally) {
	for _, record := range api.Alerts(state) {
		if !record.Resolved {
			tally(1, metrics.Label{Name: "name", Value: record.Name}, metrics.Label{Name: "severity", Value: string(record.Severity)})
		}
	}
}
