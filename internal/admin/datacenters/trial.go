package datacenters

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Trial follows some specs that one datacenter has stored, to learn whether they may go
// on to the next.
type Trial struct {
	// Standings is what the last look found, for each set.
	Standings []wait.Standing

	client  *consul.Client
	timeout time.Duration
	report  func(line string)
	specs   []stored
}

// stored names a spec as it was applied.
type stored struct {
	ref   types.SetRef
	index kv.Index
}

// Failure is the error of a set that did not pass its trial.
type Failure struct {
	error
	Standing wait.Standing
}

func (f Failure) Unwrap() error { return f.error }

// ErrReplaced ends a trial, because a set that somebody took back converges too.
var ErrReplaced = errors.New("its spec was changed or deleted after this command stored it")

func replaced(ref types.SetRef) error { return fmt.Errorf("%s: %w", ref, ErrReplaced) }

// NewTrial starts one for sets that were just applied. A set whose spec disables it changes
// no pod, and so takes no part. timeout, unless zero, bounds each wait for the sets to converge.
func NewTrial(ctx context.Context, client *consul.Client, sets []*fleet.Set, timeout time.Duration, report func(line string)) (*Trial, error) {
	t := &Trial{Standings: []wait.Standing{}, client: client, timeout: timeout}
	told := ""
	t.report = func(line string) {
		if line != told {
			report(line)
		}
		told = line
	}
	for _, set := range sets {
		entry, err := client.Get(ctx, keys.Spec(set.Ref))
		switch {
		case err != nil:
			return nil, err
		case !bytes.Equal(entry.Value, set.Entry.Value):
			return nil, replaced(set.Ref)
		case !set.Spec.Disabled:
			t.specs = append(t.specs, stored{set.Ref, entry.ModifyIndex})
		}
	}
	return t, nil
}

// look renews the standings.
func (t *Trial) look(ctx context.Context) error {
	standings := make([]wait.Standing, len(t.specs))
	for i, spec := range t.specs {
		standing, err := wait.Set(t.client, spec.ref)(ctx)
		if err != nil && !errors.Is(err, wait.ErrNoSet) {
			return err
		}
		entry, err := t.client.Get(ctx, keys.Spec(spec.ref))
		if err != nil {
			return err
		}
		if entry.ModifyIndex != spec.index {
			return replaced(spec.ref)
		}
		standing.Name = spec.ref.String()
		standings[i] = standing
	}
	t.Standings = standings
	return nil
}

// Converge waits until every set has converged at once, and fails if one cannot.
func (t *Trial) Converge(ctx context.Context) error {
	if len(t.specs) == 0 {
		return nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	look := func(ctx context.Context) (wait.Standing, error) {
		if err := t.look(ctx); err != nil {
			if errors.Is(err, ErrReplaced) {
				stop(err)
			}
			return wait.Standing{}, err
		}
		worst := wait.Worst(t.Standings)
		worst.Summary = worst.Name + ": " + worst.Summary
		return worst, nil
	}
	last, err := wait.Until(ctx, "", look, wait.Options{Timeout: t.timeout, UntilStuck: true, Report: func(now wait.Standing) {
		if !now.Ready {
			t.report(now.Summary)
		}
	}})
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && len(t.Standings) > 0:
		return Failure{fmt.Errorf("%w. %s", err, last.Summary), wait.Worst(t.Standings)}
	case err != nil:
		return fmt.Errorf("%w. %s", err, last.Summary)
	}
	for _, standing := range t.Standings {
		t.report(standing.Name + ": " + standing.Summary)
	}
	return nil
}
