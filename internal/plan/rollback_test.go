package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestHistoryKeepsTenRevisionsAndTheLastGoodOne(t *testing.T) {
	w, _ := running(t, 2, agent)
	good := w.status(logs).Revision
	for i := range 15 {
		w.deploy(logs, fmt.Sprint("bad", i))
		w.run(tick)
	}
	if m := w.sets[logs].stored.State; len(m.History) != 10 || !m.Knows(good) {
		t.Errorf("the history is %v; want ten, with %s", m.History, good)
	}
}

func TestGoodBadRollbackGood(t *testing.T) {
	const policy = "timeout: 1m\nrollout: {auto_rollback: true, canary: 1}"
	for _, bad := range []string{"bad", "fatal"} {
		bothRunners(t, func(t *testing.T, r runner) {
			w, nodes := running(t, 5, r, policy)
			w.deploy(logs, bad, policy)
			w.run(30 * time.Second)
			w.wantAt(bad, "n01")
			w.run(time.Minute)
			w.failOver()
			w.run(30 * time.Minute)
			w.wantAt("1", nodes...)
			w.wantState(logs, status.RolledBack)

			w.deploy(logs, "3", policy)
			w.run(5 * time.Minute)
			w.wantState(logs, status.Converged)
			w.hosts["n01"].boot()
			w.run(time.Minute)
			w.wantAt("3", nodes...)
			w.wantOpen()
			w.wantPages(map[string]int{"rolled_back ds/logs": 1})
		})
	}
}

func TestGoingBackReachesTheOnlyNodeThatARevisionSilenced(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"at once":          func(*world) {},
		"after a failover": (*world).failOver,
		"after a pause": func(w *world) {
			w.deploy(logs, "1", "rollout: {paused: true}")
			w.run(time.Minute)
			w.wantAt("fatal", "n01")
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothRunners(t, func(t *testing.T, r runner) {
				w, nodes := running(t, 5, r)
				w.deploy(logs, "fatal")
				w.run(time.Minute)
				w.wantAt("fatal", "n01")
				meanwhile(w)
				w.deploy(logs, "1")
				w.run(time.Minute)
				w.wantAt("1", nodes...)
				w.wantState(logs, status.Converged)
			})
		})
	}
}

func TestARollbackIsPacedButNotBlockedByChargedNodes(t *testing.T) {
	w, nodes := running(t, 6, agent)
	w.deploy(logs, "2")
	w.run(45 * time.Second)
	w.wantAt("2", nodes[:4]...)
	w.hosts["n04"].die()
	w.run(time.Minute)
	w.deploy(logs, "1", "rollout: {canary: 1, promote: manual}")
	w.settle()
	w.wantAt("2", "n02", "n03")
	w.run(time.Minute)
	w.wantAt("1", nodes...)
}

func TestThereAndBackBeforeAnyNodeRanIt(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w, nodes := running(t, 4, r)
		w.deploy(logs, "2", "rollout: {max_unavailable: 100%}")
		w.settle()
		w.wantAt("2", nodes...)
		w.deploy(logs, "1")
		w.settle()
		w.wantAt("1", nodes...)
	})
}

func TestANodeThatJoinsMidWayGetsTheLastGoodRevision(t *testing.T) {
	for name, spec := range map[string][2]string{
		"canary": {"2", "rollout: {canary: 1, promote: manual}"},
		"stall":  {"bad", "rollout: {max_unavailable: 1}"},
		"pause":  {"2", "rollout: {paused: true}"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := running(t, 3, agent)
			w.deploy(logs, spec[0], spec[1])
			w.run(11 * time.Minute)
			w.addHosts(1, agent)
			w.run(5 * time.Minute)
			if !strings.HasSuffix(w.at("1"), "n02 n03 n04") {
				t.Errorf("version 1 is on %s", w.at("1"))
			}
			if name == "stall" {
				w.wantPages(map[string]int{"rollout_stalled ds/logs": 1})
			} else {
				w.wantState(logs, status.Paused)
				w.wantPages(nil)
			}
		})
	}
}

func TestAFixIsNotRolledBackForTheFailureThatItMends(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.deploy(logs, "bad", "timeout: 1m")
	w.run(2 * time.Minute)
	w.deploy(logs, "3", "timeout: 1m", "rollout: {auto_rollback: true}")
	w.run(2 * time.Minute)
	w.wantAt("3", nodes...)
}

func TestARollbackJustAfterAFailoverKeepsTheBudget(t *testing.T) {
	w, _ := running(t, 10, agent)
	w.deploy(logs, "2")
	w.run(5 * time.Minute)
	w.deploy(logs, "1")
	w.failOver()
	w.watchBudget(1)
	w.run(40 * time.Second)
	w.wantAt("1", "n01", "n02", "n03")
}

func TestAnOutageOfConsulRollsNothingBack(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.deploy(logs, "2", "rollout: {auto_rollback: true}")
	w.settle()
	w.now = w.now.Add(time.Hour)
	w.sets[logs].planner.Resume(w.now)
	w.sets[logs].thorough.Resume(w.now)
	w.run(time.Minute)
	w.wantAt("2", nodes...)
	w.wantPages(nil)
}

// A pod whose intent is deleted goes on running, though it does not count as serving.
func TestARollbackKeepsTheBudgetForAPodThatOnlySeemedBroken(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.deploy(logs, "2")
	w.run(5 * time.Minute)
	w.del(keys.Intents.Pod("n02", "app"))
	w.deploy(logs, "1")
	w.settle()
	w.wantAt("1", "n01")
	w.run(time.Minute)
	w.wantAt("1", nodes...)
}

func TestUndoingWhatIsBeingRolledBackKeepsTheBudget(t *testing.T) {
	w, _ := running(t, 6, agent)
	w.deploy(logs, "2", "rollout: {auto_rollback: true, progress_deadline: 2m}")
	w.run(45 * time.Second)
	w.hosts["n04"].sick, w.hosts["n01"].frozen = true, true
	for end := w.now.Add(time.Hour); w.status(logs).State != status.RolledBack && w.now.Before(end); {
		w.step(time.Second)
	}
	w.wantAt("2", "n02", "n03")
	w.deploy(logs, "1")
	w.settle()
	w.wantAt("2", "n02", "n03")
}
