package client

import (
	"context"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Status is how a set stands.
type Status struct {
	// Ready is set once a live farm says that the current spec has converged.
	Ready bool
	// Summary is one line for people, and its wording may change.
	Summary string

	// State is the one that dsfarm get shows, such as converged or stalled. It and the
	// rest are empty until a live farm has reported on the current spec.
	State string
	// Revision is the one that the pods are to have.
	Revision types.Revision
	// Desired counts the pods that the set wants, Updated those that are to run Revision,
	// and Available those that are available.
	Desired, Updated, Available int
}

// Status returns how a set stands now.
func (c *Client) Status(ctx context.Context, set types.SetRef) (Status, error) {
	if err := checkSet(set); err != nil {
		return Status{}, err
	}
	standing, err := wait.Set(c.consul, set)(ctx)
	return statusOf(set, standing, err)
}

// Wait returns once a set is ready, as dsfarm rollout status does. It fails with ErrStuck
// if the rollout ends badly, and waits out Consul's outages until ctx ends. With an
// error too, it returns how the set last stood.
func (c *Client) Wait(ctx context.Context, set types.SetRef) (Status, error) {
	if err := checkSet(set); err != nil {
		return Status{}, err
	}
	standing, err := wait.Until(ctx, set.String(), wait.Set(c.consul, set), wait.Options{UntilStuck: true, Report: func(wait.Standing) {}})
	return statusOf(set, standing, err)
}

func statusOf(set types.SetRef, standing wait.Standing, err error) (Status, error) {
	s := Status{Ready: standing.Ready, Summary: standing.Summary}
	if st := standing.Status; st != nil {
		s.State, s.Revision = string(st.State), st.Revision
		s.Desired, s.Updated, s.Available = st.Desired, st.Updated, st.Available
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", set, classified(err))
	}
	return s, err
}
