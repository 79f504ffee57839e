// Package admin makes an operator's changes to Consul. Each one is checked,
// forecast, and then written by check-and-set; if it loses a race, all three are
// done again.
package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/view"
)

// Operator changes one fleet.
type Operator struct {
	Client *consul.Client
	// DryRun does all but the writing.
	DryRun bool
	// Force overrides the refusals that name it.
	Force bool
	// Command and Cause are recorded with each change, beside the user and the host.
	Command, Cause string
}

// draft is a change that is ready to be written.
type draft struct {
	Outcome
	// writes holds the operations of each of Changes, which commit together.
	writes [][]kv.Op
	// joined lists the writes that belong in one transaction with the one before.
	joined []int
}

func newDraft() *draft {
	return &draft{Outcome: Outcome{Changes: []Change{}, Forecast: forecast.Empty(), Notes: []string{}, Warnings: []string{}}}
}

// add notes a change. With no operations, it is no change.
func (d *draft) add(change Change, ops ...kv.Op) {
	if len(ops) == 0 {
		change.Result = Unchanged
	}
	d.Changes, d.writes = append(d.Changes, change), append(d.writes, ops)
}

func (d *draft) notef(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func (d *draft) warnf(format string, args ...any) {
	d.Warnings = append(d.Warnings, fmt.Sprintf(format, args...))
}

func (d *draft) ops() []kv.Op { return slices.Concat(d.writes...) }

// base reads what every forecast starts from, and some other trees.
func (o Operator) base(ctx context.Context, more ...keys.Tree) (*fleet.State, error) {
	return view.Read(ctx, o.Client, view.Base().And(view.Trees(more...)))
}

// addForecast fills in a draft's forecast, and uses the state up.
func (o Operator) addForecast(ctx context.Context, d *draft, state *fleet.State, scope view.Scope) error {
	scene, err := forecast.Load(ctx, o.Client, state, scope)
	if err == nil {
		d.Forecast = scene.Forecast(d.ops())
	}
	return err
}

// attempts is how many races a change may lose.
const attempts = 10

// run writes what decide drafts. A refusal comes with the outcome that it turns down.
func (o Operator) run(ctx context.Context, decide func() (*draft, error)) (*Outcome, error) {
	retry := pace.Backoff{Min: 20 * time.Millisecond, Max: time.Second}
	var partial *draft
	for attempt := 1; ; attempt++ {
		d, err := decide()
		if err != nil && partial != nil {
			return nil, unfinished(partial, err)
		}
		if d == nil {
			return nil, err
		}
		d.DryRun = o.DryRun || err != nil
		if d.DryRun {
			return &d.Outcome, err
		}
		done, err := o.write(ctx, d.writes, d.joined...)
		o.record(ctx, d, done)
		if partial != nil || err != nil && slices.Contains(done.written, true) {
			partial = merge(partial, d, done.written, err == nil)
			d = partial
		}
		switch {
		case err == nil:
			o.noteIdleFarms(ctx, d)
			return &d.Outcome, nil
		case !consul.IsConflict(err):
			if _, rolledBack := errors.AsType[*consul.Rollback](err); !rolledBack && !errors.Is(err, consul.ErrDenied) {
				err = Unfinished{fmt.Errorf("%w; the last write may or may not have been made", err)}
			}
			return nil, unfinished(partial, err)
		case attempt == attempts:
			return nil, unfinished(partial, fmt.Errorf("something else keeps writing the same keys (%w); try again", err))
		}
		if err := retry.Wait(ctx); err != nil {
			return nil, unfinished(partial, err)
		}
	}
}

// merge adds to p, which may be nil, the changes that an attempt made. The first
// attempt's forecast stands, since later ones see only what was left to do.
func merge(p, d *draft, written []bool, last bool) *draft {
	if p == nil {
		p = &draft{Outcome: d.Outcome}
		p.Changes = nil
	}
	made := map[string]bool{}
	for _, change := range p.Changes {
		made[change.Key] = true
	}
	for i, change := range d.Changes {
		if !made[change.Key] && (written[i] || last) {
			p.Changes = append(p.Changes, change)
		}
	}
	return p
}

func unfinished(p *draft, err error) error {
	if p == nil {
		return err
	}
	return Unfinished{fmt.Errorf("%w. %d of the changes were written before that; run the command again to finish", err, len(p.Changes))}
}

// noteIdleFarms warns if nothing is there to act on a change.
func (o Operator) noteIdleFarms(ctx context.Context, d *draft) {
	if len(d.Sets) == 0 {
		return
	}
	if leader, err := o.Client.Get(ctx, keys.Leader); err != nil || leader.Session != "" {
		return
	}
	for _, tree := range []keys.Tree{keys.Farms, keys.DaemonSetLocks, keys.ControllerLocks} {
		entries, _, err := o.Client.Entries(ctx, string(tree), consul.Wait{})
		if err != nil || slices.ContainsFunc(entries, func(e kv.Entry) bool { return e.Session != "" }) {
			return
		}
	}
	d.notef("no farm is running, so no pod changes until one starts: dsfarm farm")
}
