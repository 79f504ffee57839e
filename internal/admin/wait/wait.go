// Package wait looks at a set, a node or the farms until it is ready.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// How a wait can end badly.
var (
	ErrTimedOut = errors.New("timed out")
	ErrNoSet    = errors.New("no such set")
	ErrStuck    = errors.New("the rollout cannot go on without a person")
)

// Standing is what one look found.
type Standing struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Summary is one line.
	Summary string `json:"summary"`
	// Status is set if a live farm has described the set's current spec.
	Status *status.Status `json:"status,omitempty"`
	// LeftOut are the nodes that a converged set selects and has no available,
	// current pod on.
	LeftOut []plan.Verdict `json:"left_out,omitempty"`
}

// needing returns the standing, which is not ready if too few pods are available.
func (s Standing) needing(least types.Amount) Standing {
	if s.Ready && s.Status != nil && s.Status.Available < least.Of(s.Status.Desired) {
		s.Ready, s.Summary = false, fmt.Sprintf("%s; --min-available %s needs %d", s.Summary, least, least.Of(s.Status.Desired))
	}
	return s
}

// Look reads how a thing stands now.
type Look func(context.Context) (Standing, error)

// Options shape a wait.
type Options struct {
	// Timeout is no limit if zero.
	Timeout time.Duration
	// UntilStuck also ends the wait when a set's rollout has ended badly.
	UntilStuck bool
	// MinAvailable is how many of the pods that a set wants must be available as well.
	MinAvailable types.Amount
	// Report is told of each look.
	Report func(Standing)
}

const (
	lookEvery = 200 * time.Millisecond
	// lastLookGrace lets a look that began before the timeout finish.
	lastLookGrace = 2 * time.Second
	// stuckFor gives a farm time to act on a cordon or an approval that was
	// written just before the wait began.
	stuckFor = 1500 * time.Millisecond
)

// Until looks until the thing is ready, and returns how it last stood. It waits
// out Consul's outages, but not a lack of permission.
func Until(ctx context.Context, name string, look Look, options Options) (Standing, error) {
	looking, deadline := ctx, time.Now().Add(options.Timeout)
	if options.Timeout > 0 {
		var cancel context.CancelFunc
		looking, cancel = context.WithDeadline(ctx, deadline.Add(lastLookGrace))
		defer cancel()
	}
	last, unstuckAt := Standing{Name: name, Summary: "Consul has not answered"}, time.Now()
	var refusals Refusals
	for {
		began := time.Now()
		standing, err := look(looking)
		var refused bool
		refusals, refused = refusals.After(err, began)
		switch {
		case ctx.Err() != nil:
			return last, ctx.Err()
		case refused || errors.Is(err, ErrNoSet):
			return last, err
		case err == nil:
			last = standing.needing(options.MinAvailable)
		case looking.Err() == nil:
			last = Standing{Name: name, Summary: err.Error()}
		}
		last.Name = name
		options.Report(last)
		if !stuck(last.Status) {
			unstuckAt = time.Now()
		}
		// A look that was costly is repeated less often.
		pause := max(lookEvery, 2*time.Since(began))
		switch {
		case last.Ready:
			return last, nil
		case options.UntilStuck && time.Since(unstuckAt) >= stuckFor:
			return last, ErrStuck
		case options.Timeout > 0 && time.Now().After(deadline):
			return last, ErrTimedOut
		case options.Timeout > 0:
			pause = min(pause, time.Until(deadline))
		}
		if err := pace.Sleep(ctx, pause); err != nil {
			return last, err
		}
	}
}

// stuck reports whether a rollout has ended badly. A pause is not an end.
func stuck(st *status.Status) bool {
	if st == nil {
		return false
	}
	switch st.State {
	case status.Frozen, status.Invalid, status.Disabled, status.Stalled, status.RolledBack:
		return true
	case status.Degraded:
		// The pods of a new revision may only be slow. If not, its rollout stalls.
		return st.Revision == st.LastGood || st.Reasons[status.Unhealthy] == 0
	case status.Held, status.InContest:
		// These two hide the state of a rollout that goes on elsewhere.
		for _, problem := range st.Problems {
			if problem.Reason == status.Reason(alertbook.RolloutStalled) {
				return true
			}
		}
		return st.Reasons[status.Starting]+st.Reasons[status.Waiting] == 0
	default:
		return false
	}
}
