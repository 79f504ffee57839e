package plan_test

import (
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
)

const tolerateAll = `tolerations: ["*"]`

func TestAStarToleratesEveryTaintAndADownNode(t *testing.T) {
	w := newWorld(t)
	nodes := w.addHosts(3, agent)
	w.hosts["n01"].die()
	w.put(keys.Taint("n02", keys.Cordoned), "")
	w.put(keys.Taint("n03", "gpu"), "")
	w.deploy(logs, "1", tolerateAll)
	w.settle()
	w.wantAt("1", nodes...)
}

func TestAReplicaThatToleratesEverythingIgnoresADrainAndPrefersALiveNode(t *testing.T) {
	w, _ := replicated(t, 1, 4, tolerateAll)
	w.put(keys.Taint("n01", keys.Draining), "")
	w.hosts["n02"].die()
	w.hosts["n03"].die()
	w.run(10 * time.Minute)
	w.wantAt("1", "n01")

	w.hosts["n01"].die()
	w.run(7 * time.Minute)
	w.wantAt("1", "n04")

	w.hosts["n04"].die()
	w.run(time.Hour)
	w.wantAt("1", "n04")
}
