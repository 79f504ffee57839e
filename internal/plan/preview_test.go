package plan_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// preview plans a set as a command does: from the store alone.
func (w *world) preview(ref types.SetRef, horizon plan.Horizon) *plan.Preview {
	state := fleet.New()
	state.Apply(w.list(""), w.now)
	stored := setstate.Decode(ref, w.list(keys.History(ref)), w.store[keys.Status(ref)].Value)
	return plan.NewPreview("", horizon, plan.Input{Fleet: state, Stored: stored, Now: w.now})
}

// wantPreviewsToAgree fails if a preview says other than a farm that is at rest.
func (w *world) wantPreviewsToAgree() {
	w.t.Helper()
	if len(w.unseen) > 0 {
		return
	}
	for _, c := range w.sets {
		// A preview skips the half second in which a bulk change may still be arriving.
		if !c.next.IsZero() && c.next.Sub(w.now) < time.Second {
			return
		}
	}
	for ref, c := range w.sets {
		got, want := w.preview(ref, plan.Now), c.last.Status
		if c.stored.Lost != "" || c.stored.Entry.ModifyIndex != w.store[keys.State(ref)].ModifyIndex {
			continue // a farm finds its state gone only when it next writes it
		}
		sameReasons := maps.Equal(got.Status.Reasons, want.Reasons) || got.Guessed() && maps.Equal(untimed(got.Status.Reasons), untimed(want.Reasons))
		if len(got.Steps) > 0 || !sameReasons || got.Status.State != want.State {
			w.t.Fatalf("a preview of %s is %s with %v, and takes steps %v; the farm is at rest, %s with %v",
				ref, got.Status.State, got.Status.Reasons, plan.GroupSteps(got.Steps), want.State, want.Reasons)
		}
	}
}

// untimed counts starting pods as unhealthy. Past the names in a status, a preview
// cannot know whose timeout began again when its node came back.
func untimed(reasons map[status.Reason]int) map[status.Reason]int {
	folded := maps.Clone(reasons)
	folded[status.Unhealthy] += folded[status.Starting]
	delete(folded, status.Starting)
	return folded
}

func (w *world) wantVerdict(node types.NodeName, reason status.Reason, detail string) {
	w.t.Helper()
	if v := w.preview(logs, plan.Now).Verdict(w.state.Node(node)); v.Reason != reason || !strings.Contains(v.Detail, detail) {
		w.t.Errorf("a preview says of %s: %s, %s; want %s, %s", node, v.Reason, v.Detail, reason, detail)
	}
}

func TestAPreviewWaitsOutMinReadyAsTheFarmDoes(t *testing.T) {
	w, _ := running(t, 3, agent)
	w.deploy(logs, "2", "rollout: {min_ready: 10m}")
	w.run(12 * time.Minute)
	w.wantAt("2", "n01")
	w.wantVerdict("n01", status.Starting, "must do so for min_ready")
	w.wantVerdict("n02", status.Waiting, "the rollout is waiting for n01")
	if steps := w.preview(logs, plan.Later).Steps; len(steps) != 1 || steps[0].Node != "n02" {
		t.Errorf("once min_ready is over, n02 is next; got %v", plan.GroupSteps(steps))
	}
}

func TestAPreviewCountsTheWaitingPodsThatAStatusCannotName(t *testing.T) {
	w, _ := running(t, 60, agent)
	w.deploy(logs, "2", "rollout: {max_unavailable: 25, min_ready: 1m}")
	w.run(70 * time.Second)
	w.failOver()
	w.run(10 * time.Second)
	w.wantPreviewsToAgree()
	w.wantVerdict("n60", status.Waiting, "waiting its turn")
	if !w.preview(logs, plan.Now).Guessed() {
		t.Error("the preview does not say that it went by a count")
	}
}

func TestAPreviewHoldsNoRemovalThatIsStillInItsGrace(t *testing.T) {
	w, nodes := running(t, 3, agent, "max_removals: 1", "removal_grace: 10m")
	w.label("role=db", nodes...)
	w.run(time.Minute)
	w.wantVerdict("n01", status.Removing, "when removal_grace ends")
	w.run(10 * time.Minute)
	w.wantVerdict("n01", status.RemovalHeld, "the removal guard holds")
}

func TestAPreviewHoldsNoRetirement(t *testing.T) {
	w, nodes := running(t, 4, agent, "max_removals: 1")
	for _, node := range nodes[1:] {
		w.hosts[node].die()
	}
	w.run(time.Hour)
	w.del(keys.NodeLabels.Node("n02"), keys.NodeLabels.Node("n03"), keys.NodeLabels.Node("n04"))
	w.wantVerdict("n02", status.Removing, "long down")
}
