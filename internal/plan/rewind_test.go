package plan_test

import (
	"maps"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// backUp returns a function that puts the store back as it is now. The agents then
// keep what they run.
func (w *world) backUp() (restore func()) {
	saved := maps.Clone(w.store)
	return func() {
		w.store = saved
		w.failOver()
		for _, h := range w.hosts {
			h.doubts = true
			if h.dead {
				h.die()
			} else {
				h.boot()
				h.run()
			}
		}
	}
}

func TestASetStandsStillUntilItsRecoveryAndThenKeepsToItsBudget(t *testing.T) {
	w, nodes := running(t, 6, agent)
	w.deploy(logs, "bad", "rollout: {auto_rollback: true}")
	w.settle()
	restore := w.backUp()
	w.deploy(logs, "2")
	w.run(5 * time.Minute)
	w.hosts["n06"].die()
	restore()

	before := w.writes
	w.settle()
	w.run(time.Hour)
	w.wantState(logs, status.Frozen)
	w.wantReasons(logs, map[status.Reason]int{status.Rewound: 5, status.Deferred: 1})
	w.wantPreviewsToAgree()
	if w.writes > before+1 { // the note that n06 is down is none of the set's
		t.Errorf("%d keys changed", w.writes-before)
	}

	w.put(keys.Recovery, "Yes\r\n")
	w.run(time.Minute)
	w.wantAt("bad", "n01")
	w.wantAt("2", nodes[1:5]...)
}

func TestANodeThatWasDownThroughARestoreIsTakenBackInPlace(t *testing.T) {
	w, nodes := running(t, 3, agent)
	restore := w.backUp()
	w.deploy(logs, "2")
	w.run(5 * time.Minute)
	w.hosts["n03"].die()
	restore()
	w.deploy(logs, "2")
	w.run(time.Minute)
	w.hosts["n03"].boot()
	w.hosts["n03"].run()
	w.run(time.Minute)
	w.wantAt("2", nodes...)
	w.wantState(logs, status.Converged)
	w.wantPages(map[string]int{})
}

func TestNoPodIsRemovedWhileItsSetAwaitsRecovery(t *testing.T) {
	w, nodes := running(t, 3, agent, "removal_grace: 1m")
	w.label("role=db", "n03")
	restore := w.backUp()
	w.label("role=web", "n03")
	w.deploy(logs, "2")
	w.run(5 * time.Minute)
	restore()
	w.run(time.Hour)
	w.wantAt("1", nodes...)
	w.wantVerdict("n03", status.Removing, "the set stands still")
}
