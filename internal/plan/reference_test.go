package plan_test

import (
	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/plan/reference"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// sameAsReference fails unless the last release's planner makes the same plan and
// the same preview. Either may pick any index above the set's intents.
func (w *world) sameAsReference(ref types.SetRef, c *child, in plan.Input) {
	w.t.Helper()
	for name := range w.hosts {
		c.reference.Touch(name)
	}
	old := reference.Input{State: w.state, Memory: in.Stored.State, Manifests: in.Stored.Manifests, Now: in.Now, SyncedAt: in.SyncedAt, MaxWrites: in.MaxWrites}
	level := func(s setstate.State) setstate.State {
		s.KnownSince, s.Rollout.After = min(s.KnownSince, 1), min(s.Rollout.After, 1)
		return s
	}
	got, want := c.last, c.reference.Plan(old)
	a := status.Encode([]any{level(want.Memory), want.Records, want.Events, want.Steps, want.NeedsSync, want.Undecided, want.Status, want.Conditions, len(want.Unsure), want.Finished,
		reference.NewPreview(ref, "", old).Verdicts()})
	b := status.Encode([]any{level(got.State), got.Records, got.Events, got.Steps, got.NeedsSync, got.Undecided, got.Status, got.Conditions, len(got.Unsure), got.Finished,
		plan.NewPreview("", in).Verdicts()})
	if string(a) != string(b) {
		w.t.Fatalf("%s: the plan differs from the reference (-reference +plan):\n%s", ref, cmp.Diff(string(a), string(b)))
	}
}
