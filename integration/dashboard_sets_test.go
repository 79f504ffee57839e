//go:build dashboard

package integration

import (
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestBrowserPutsACrashingSetFirstAndInRed(t *testing.T) {
	f := newFleet(t)
	p := f.startFarm()
	f.startNode("web1", "--label", "role=web")
	f.label("role=db", "db1", "db2")
	f.apply(ds("a"), spec("same", "role=db"))
	f.apply(ds("b"), spec("same", "role=db"))
	f.apply(ds("y-crash"), quickSpec("role=web", `{id: crash, launchables: {main: {launchable_type: exec, command: [sh, -c, "exit 3"]}}}`))
	// One pod has failed and the other has yet to report, so the stored state is progressing.
	f.apply(ds("z-slow"), spec("slow", "role=db"))
	f.waitIntents("slow", "db1", "db2")
	f.runAsAgent("db1", "slow", "critical", "exit status 3")
	f.waitReason(ds("z-slow"), status.Unhealthy, 1)
	f.waitState(ds("a"), status.InContest)

	b := openTab(t, p.url)
	b.waitValue(texts("#sets tbody th a"), "ds/y-crash|ds/z-slow|ds/a|ds/b")
	b.waitValue(`document.querySelectorAll("#sets tbody th + td .badge.bad:first-child").length`, "4")
	b.want(texts(`#sets [data-key="ds/z-slow"] th + td .badge`), "✕failing|↑progressing")
	b.checkLooks("crashing")
}

func TestBrowserCountsARolloutAndAHoldTruly(t *testing.T) {
	nodes := names("web", 4)
	f := newFleet(t)
	f.label("role=web", nodes...)
	f.apply(ds("logs"), quickSpec("role=web", "{id: logship}", "max_removals: 0"))
	p := f.startFarm()
	f.waitIntents("logship", nodes...)
	for _, node := range nodes {
		f.runAsAgent(node, "logship", "passing", "")
	}
	f.waitState(ds("logs"), status.Converged)
	b := openTab(t, p.url)

	f.label("role=wbe", nodes[1:]...)
	b.waitText("#sets .rest", "3 removal_held")
	b.want(texts("#sets [data-label=Available]"), "4 / 4 (1 wanted)")
	b.checkLooks("held")

	f.label("role=web", nodes...)
	f.apply(ds("logs"), quickSpec("role=web", "{id: logship, config: {v: 2}}", "max_removals: 0"))
	b.waitText("#sets .rest", "3 waiting")
	b.want(texts("#sets .meter"), "3 / 4|1 / 4")
	b.want(texts("#sets thead th:last-child"), "Exceptions")
}

func TestBrowserShowsARolloutByWave(t *testing.T) {
	nodes := names("web", 4)
	f := newFleet(t)
	f.label("role=web,az=b", nodes[:2]...)
	f.label(`{"role": "web", "az": "<i>a"}`, nodes[2])
	f.label("role=web", nodes[3])
	release := func(version string) {
		f.apply(ds("logs"), "node_selector: role=web\nrollout: {by: az, order: [b], bake: 1h, max_unavailable: 2, min_ready: 100ms}\n"+
			"manifest: {id: logship, config: {v: "+version+"}}")
	}
	release("one")
	p := f.startFarm()
	f.waitIntents("logship", nodes...)
	f.prepare("logship", nodes...)
	f.waitState(ds("logs"), status.Converged)
	b := openTab(t, p.url+"/ds/logs")

	release("two")
	b.waitValue(texts("#waves .badge"), "↑updating|…waiting|…waiting")
	f.waitValue("intent/"+nodes[1]+"/logship", "two")
	f.prepare("logship", nodes[:2]...)
	b.waitValue(texts("#waves .badge"), "◷baking|…waiting|…waiting")
	b.want(texts("#waves tbody th"), "az=b|az=<i>a|!az")
	b.want(texts("#waves [data-label=Updated]"), "2 / 2|0 / 1|0 / 1")
	b.waitText("#facts", "Bakes until")
	b.checkLooks("waves")
}
