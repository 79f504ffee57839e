package integration

import (
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestDocsFirstRolloutPrintsWhatThePageShows(t *testing.T) {
	t.Parallel()
	const path = "../docs/first-rollout.md"
	f := newFleet(t)
	f.startFarm()
	nodes := []string{"web1", "web2", "web3"}
	f.label("role=web", nodes...)
	for _, node := range nodes {
		f.startNode(node)
	}
	w, page := f.walk(path), readPage(t, path)

	// Some output holds times and counts of restarts, so only phrases of it can be compared.
	wantInBoth := func(output string, phrases ...string) {
		t.Helper()
		wantText(t, output, phrases...)
		wantText(t, page.text, phrases...)
	}

	wantInBoth(w.run("cat > ticker.yaml"), "ds/ticker created", "converged: 3/3 updated, 3 available")
	if output := w.run("dsfarm plan"); !strings.Contains(page.text, output) {
		t.Errorf("the page does not show what plan prints:\n%s", output)
	}
	w.run("dsfarm apply")
	w.blocks[0] = "! " + w.blocks[0] // it must fail
	wantInBoth(w.run("rollout status"), "stalled: 1/3 updated, 2 available", "the rollout cannot go on without a person")
	wantInBoth(w.run("get pods"), "web1  ticker  ds/ticker  a76687fbac5687d0", "web2  ticker  ds/ticker  7195d1989b7f9cdd")
	f.waitValue("dsfarm/alerts/rollout_stalled/daemon_sets/ticker", "web1")
	wantInBoth(w.run("get alerts"), "has stalled on web1")
	wantInBoth(w.run("dsfarm logs"), "sleep --help")
	wantInBoth(w.run("rollout undo"), "a76687fbac5687d0 -> 7195d1989b7f9cdd", "converged: 3/3 updated, 3 available")
	f.waitReason(ds("ticker"), status.Running, 3)
}
