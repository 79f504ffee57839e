package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// zoned returns a settled fleet with n01 and n04 in the zone a, n02 and n05 in b,
// n03 and n06 in c, and n07 in none.
func zoned(t *testing.T) *world {
	t.Helper()
	w, _ := running(t, 7, agent)
	w.label("role=web,az=a", "n01", "n04")
	w.label("role=web,az=b", "n02", "n05")
	w.label("role=web,az=c", "n03", "n06")
	return w
}

func (w *world) wantWaves(want ...string) {
	w.t.Helper()
	var got []string
	for _, wave := range w.status(logs).Waves.List {
		got = append(got, fmt.Sprintf("%s %s %d/%d", wave.Name, wave.State, wave.Updated, wave.Pods))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("waves (-want +got):\n%s", diff)
	}
}

func (w *world) blip(node *host) {
	node.sick = true
	w.run(tick)
	node.sick = false
}

func TestWavesGoInTheGivenOrderThenByNameAndUnlabelledLast(t *testing.T) {
	w := zoned(t)
	var order string
	w.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) {
		order += fmt.Sprint(" ", step.Node, "@", w.now.Second())
	}
	w.deploy(logs, "2", "rollout: {by: az, order: [c], max_unavailable: 100%}")
	w.settle()
	w.wantWaves("az=c updating 2/2", "az=a waiting 0/2", "az=b waiting 0/2", "!az waiting 0/1")
	w.wantVerdict("n02", status.Waiting, "waiting for its wave, az=b: it is the turn of az=c")
	w.run(time.Minute)
	if want := " n03@0 n06@0 n01@10 n04@10 n02@25 n05@25 n07@40"; order != want {
		t.Errorf("the updates were%s, want%s", order, want)
	}
	w.wantState(logs, status.Converged)
	w.wantWaves()
}

func TestAPercentageIsOfTheWave(t *testing.T) {
	w, nodes := running(t, 40, agent)
	w.label("role=web,az=a", nodes[:4]...)
	w.hosts["n40"].sick = true
	w.run(time.Minute)
	w.deploy(logs, "2", "rollout: {by: az, max_unavailable: 50%}")
	w.settle()
	w.wantAt("2", "n01", "n02")
	if got := w.status(logs).MaxUnavailable; got != 2 {
		t.Errorf("the status gives a budget of %d, want 2", got)
	}
}

func TestALongBakeOutlivesFailoversAndPagesNobody(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "2", "rollout: {by: az, bake: 3h, progress_deadline: 1m, auto_rollback: true}")
	w.run(time.Minute)
	until := w.status(logs).Bake.Until
	for range 17 {
		w.step(10 * time.Minute)
		w.failOver()
	}
	w.run(time.Minute)
	w.wantAt("2", "n01", "n04")
	w.wantState(logs, status.Progressing)
	w.wantWaves("az=a baking 2/2", "az=b waiting 0/2", "az=c waiting 0/2", "!az waiting 0/1")
	w.wantVerdict("n03", status.Waiting, "the wave az=a bakes until "+until.Format(time.RFC3339))
	w.run(10 * time.Minute)
	w.wantAt("2", "n01", "n02", "n04", "n05")
	w.wantPages(map[string]int{})
}

func TestAFailureInABakeStopsTheRolloutThere(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "2", "rollout: {by: az, bake: 5m, max_unavailable: 2}")
	w.run(4 * time.Minute)
	w.hosts["n04"].sick = true
	w.run(20 * time.Minute)
	w.wantAt("2", "n01", "n04")
	w.wantWaves("az=a stalled 2/2", "az=b waiting 0/2", "az=c waiting 0/2", "!az waiting 0/1")
	w.wantOpen("rollout_stalled ds/logs")

	w.hosts["n04"].sick = false
	w.run(4 * time.Minute)
	w.wantAt("2", "n01", "n04")
	w.wantOpen()
	w.run(2 * time.Minute)
	w.wantAt("2", "n01", "n02", "n04", "n05")
}

func TestABakeThatFailsTwicePagesAndWaitsForAnOperator(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "2", "rollout: {by: az, bake: 5m}")
	w.run(2 * time.Minute)
	w.blip(w.hosts["n01"])
	w.run(2 * time.Minute)
	w.wantOpen()
	w.hosts["n04"].restarts++ // too quick for the check to notice
	w.run(time.Minute)
	w.failOver()
	w.run(20 * time.Minute)
	w.wantAt("2", "n01", "n04")
	w.wantProblem(logs, "rollout_stalled", "The pod on n01 did not stay available. The bake began again, and then the pod on n04 did not.")
	w.wantRemedies("rollout_stalled", "dsfarm rollout undo ds/logs", "dsfarm describe node/n01", "dsfarm rollout promote --force ds/logs")

	w.put(keys.Approval(logs), plan.Promote)
	w.run(4 * time.Minute)
	w.wantAt("2", "n01", "n02", "n04", "n05")
	w.wantOpen()
}

func TestARollbackKeepsToTheWavesAndDoesNotBake(t *testing.T) {
	const pace = "rollout: {by: az, bake: 5m, max_unavailable: 100%, auto_rollback: true}"
	for name, goBack := range map[string]func(*world){
		"by hand": func(w *world) { w.deploy(logs, "1", pace) },
		"by itself": func(w *world) {
			w.blip(w.hosts["n03"])
			w.run(time.Minute)
			w.blip(w.hosts["n06"])
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := zoned(t)
			w.deploy(logs, "2", pace)
			w.run(12 * time.Minute)
			w.wantAt("1", "n07")
			goBack(w)
			w.settle()
			w.wantAt("2", map[string][]types.NodeName{"by hand": {"n02", "n03", "n05", "n06"}, "by itself": {"n02", "n03", "n05"}}[name]...)
			w.run(time.Minute)
			w.wantAt("2")
		})
	}
}

func TestANodeThatChangesZoneNeverMakesTwoZonesUpdateAtOnce(t *testing.T) {
	w := zoned(t)
	w.hosts["n01"].frozen = true
	w.deploy(logs, "2", "rollout: {by: az, max_unavailable: 1}")
	w.settle()
	w.label("role=web,az=c", "n01")
	w.deploy(logs, "2", "rollout: {by: az, max_unavailable: 2}")
	w.run(time.Minute)
	w.wantAt("2", "n01")

	// One that joins a zone which is done waits for the zone whose turn it is.
	w.hosts["n01"].frozen, w.hosts["n02"].frozen = false, true
	w.run(time.Minute)
	w.label("role=web,az=a", "n06")
	w.run(time.Minute)
	w.wantAt("1", "n03", "n06", "n07")
	w.hosts["n02"].frozen = false
	w.run(3 * tick)
	w.wantAt("1", "n03", "n07")
}

func TestANewNodeGetsTheReleaseOnlyOnceItsWaveHasComeAndRestartsNoBake(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "2", "rollout: {by: az, bake: 5m}")
	w.run(time.Minute)
	until := w.status(logs).Bake.Until
	w.stale = true
	w.addHosts(2, agent)
	w.label("role=web,az=a", "n08")
	w.label("role=web,az=c", "n09")
	w.stale = false
	w.catchUp("")
	w.run(time.Minute)
	w.wantAt("2", "n01", "n04", "n08")
	w.wantAt("1", "n02", "n03", "n05", "n06", "n07", "n09")
	if got := w.status(logs).Bake.Until; !got.Equal(until) {
		t.Errorf("the bake ends at %s, and no longer at %s", got, until)
	}
}

func TestAZoneThatIsDownHoldsUpNoOther(t *testing.T) {
	w := zoned(t)
	w.hosts["n01"].die()
	w.hosts["n04"].die()
	w.run(time.Minute)
	w.deploy(logs, "2", "rollout: {by: az}")
	w.run(2 * time.Minute)
	w.wantAt("1", "n01", "n04")
	w.wantState(logs, status.Converged)
}

func TestCanarySelectorChoosesTheCanaryWhichBakesBeforeItsPromotion(t *testing.T) {
	w := zoned(t)
	w.label("role=web,az=b,tier=test", "n05")
	w.label("role=web,az=c,tier=test", "n06")
	w.deploy(logs, "2", "rollout: {by: az, canary_selector: tier=test, bake: 5m, promote: manual, max_unavailable: 100%}")
	w.settle()
	w.wantAt("2", "n05")
	w.run(4 * time.Minute)
	w.wantAt("2", "n05", "n06")
	w.wantState(logs, status.Progressing)
	w.wantVerdict("n01", status.Waiting, "waiting for the canary, which bakes until")
	w.run(2 * time.Minute)
	w.failOver()
	w.run(3 * tick)
	w.wantProblem(logs, status.AwaitsPromotion, "2 nodes")
	w.put(keys.Approval(logs), plan.Promote)
	w.run(time.Minute)
	w.wantAt("2", "n01", "n04", "n05", "n06")
}

func TestACanarySelectorThatMatchesNothingStallsAndSaysSo(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "2", "rollout: {canary: 1, canary_selector: tier=tset}")
	w.run(11 * time.Minute)
	w.wantAt("2")
	w.wantProblem(logs, "rollout_stalled", "matches canary_selector, tier=tset")
}

func TestAPromotionThatComesBeforeABakeDoesNotSkipIt(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "2", "rollout: {by: az, bake: 5m}")
	w.settle()
	w.put(keys.Approval(logs), plan.Promote)
	w.run(4 * time.Minute)
	w.wantAt("2", "n01", "n04")
}

func TestALabelOrAValueThatNoNodeHasIsAWarning(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "1", "rollout: {by: zone}")
	w.settle()
	w.wantProblem(logs, status.SpecWarning, "rollout.by is zone, and no node of the set has that label")
	w.deploy(logs, "1", "rollout: {by: az, order: [b, d]}")
	w.settle()
	w.wantProblem(logs, status.SpecWarning, "rollout.order lists d,")
}

func TestAStatusListsTheWavesAroundTheOneWhoseTurnItIs(t *testing.T) {
	w, nodes := running(t, 40, agent)
	for _, name := range nodes {
		w.label("role=web,rack="+string(name), name)
	}
	w.deploy(logs, "2", "rollout: {by: rack}")
	w.run(160 * time.Second)
	if got := w.status(logs).Waves; got.Before != 5 || got.After != 15 || got.List[5].State != status.WaveUpdating {
		t.Errorf("the waves are %+v", got)
	}
}

// restartable returns a settled fleet whose agents obey rollout restart.
func restartable(t *testing.T, n int, lines ...string) (*world, []types.NodeName) {
	t.Helper()
	w, nodes := running(t, n, agent, lines...)
	for _, name := range nodes {
		w.hosts[name].record.Features = []types.Feature{nodeinfo.FeatureRestart}
		w.hosts[name].boot()
	}
	return w, nodes
}

func TestABakeOfNewValuesHeedsFailuresPastThePodsThatTheStateNames(t *testing.T) {
	w, nodes := restartable(t, 203, "rollout: {by: az, bake: 1m, max_unavailable: 100%}")
	w.label("role=web,az=a", nodes[:201]...)
	w.label("role=web,az=b", nodes[201])
	w.put(keys.Restart(logs), "again")
	w.run(100 * time.Second)
	w.wantWaves("az=a done 201/201", "az=b baking 1/1", "!az waiting 0/1")
	w.hosts[nodes[201]].sick = true
	w.run(2 * time.Minute)
	w.wantWaves("az=a done 201/201", "az=b updating 1/1", "!az waiting 0/1")
}

func TestValuesThatChangeDuringARolloutBakeInEachWaveAgain(t *testing.T) {
	w, _ := restartable(t, 3)
	w.label("role=web,az=a", "n01")
	w.label("role=web,az=b", "n02")
	w.deploy(logs, "2", "rollout: {by: az, bake: 5m}")
	w.run(9 * time.Minute)
	w.put(keys.Restart(logs), "again")
	w.run(4 * time.Minute)
	w.wantWaves("az=a waiting 0/1", "az=b baking 1/1", "!az waiting 0/1")
	w.run(4 * time.Minute)
	w.wantWaves("az=a baking 1/1", "az=b done 1/1", "!az waiting 0/1")
}

func TestABakeGoesOnWhileTheLaterWavesAreDown(t *testing.T) {
	w, _ := running(t, 2, agent)
	w.label("role=web,az=a", "n01")
	w.deploy(logs, "2", "rollout: {by: az, bake: 5m}")
	w.run(time.Minute)
	w.hosts["n02"].die()
	w.run(time.Minute)
	w.wantState(logs, status.Progressing)
	w.hosts["n02"].boot()
	w.run(time.Minute)
	w.wantAt("1", "n02")
}

func TestSuspensionsAndOneIncidentDoNotHaltABake(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "2", "rollout: {by: az, bake: 5m}")
	for _, name := range []types.NodeName{"n01", "n04"} {
		w.run(time.Minute)
		w.suspend(name)
		w.run(time.Minute)
		w.unsuspend(name)
	}
	w.run(time.Minute)
	w.blip(w.hosts["n01"])
	w.run(tick)
	w.hosts["n04"].restarts++
	w.run(time.Minute)
	if got := w.status(logs).Bake; got.Failures != 1 || got.Until.IsZero() {
		t.Errorf("the bake is %+v, want one that runs after one failure", got)
	}
}

func TestAFirstInstallHasEveryNodeOfCanarySelectorForItsCanary(t *testing.T) {
	w := newWorld(t)
	w.addHosts(5, agent)
	w.label("role=web,tier=test", "n02", "n04", "n05")
	w.deploy(logs, "1", "rollout: {canary_selector: tier=test, promote: manual}")
	w.run(time.Minute)
	w.wantAt("1", "n02", "n04", "n05")
}

func TestASetKeepsItsCanaryWhileWhatItRequiresIsOnItsWay(t *testing.T) {
	for canary, want := range map[int][]types.NodeName{1: {"n01"}, 2: {"n01", "n02"}} {
		w := newWorld(t)
		w.addOrderedHosts(4)
		w.require(shipper, "ship", "1", "", "rollout: {canary: 1, bake: 15m}")
		w.require(logs, "app", "1", "ship", fmt.Sprintf("rollout: {canary: %d, promote: manual}", canary))
		w.run(20 * time.Minute)
		w.wantAt("1", want...)
		w.wantProblem(logs, status.AwaitsPromotion, "")
		w.wantPages(map[string]int{})
	}
}

func TestANodeWhoseWaveIsUnknownKeepsItsPod(t *testing.T) {
	w, _ := running(t, 2, agent)
	w.publish(labels.Set{"az": "a"}, "n02")
	w.deploy(logs, "2", "rollout: {by: meta.consul.io/az}")
	w.run(time.Minute)
	w.wantAt("2", "n02")
	w.wantVerdict("n01", status.MissingValue, "the label meta.consul.io/az is not known")
}

func TestOnlyALabelThatASetReadsWakesIt(t *testing.T) {
	w := zoned(t)
	w.deploy(logs, "1", "rollout: {by: az}", "overrides: [{when: size=big, manifest: {config: {threads: 8}}}]")
	for _, step := range []struct {
		labels string
		wakes  bool
	}{{"az=a,rack=7", false}, {"az=a,size=small", false}, {"az=b", true}, {"az=b,size=big", true}} {
		w.run(time.Minute)
		w.label("role=web,"+step.labels, "n01")
		if woken := w.sets[logs].woken; woken != step.wakes {
			t.Errorf("with %s, woken is %t", step.labels, woken)
		}
	}
}
