package farm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// write commits operations that count only while this farm holds the set's lock.
func (c *child) write(ctx context.Context, ops ...kv.Op) ([]kv.Write, error) {
	lock := keys.Lock(c.ref)
	began := time.Now()
	writes, err := c.view.Commit(ctx, append([]kv.Op{kv.Held(lock, c.session)}, ops...)...)
	c.meters.txnTime.UpdateSince(began)
	rollback, ok := errors.AsType[*consul.Rollback](err)
	if !ok {
		return writes, err
	}
	c.meters.conflicts.Inc(1)
	if first := rollback.Failures[0]; first.Op == 0 && !first.Denied() {
		c.log.Warn("lost the lock")
		return nil, errors.Join(errDone, c.view.Sync(ctx, lock))
	}
	return nil, err
}

// refresh brings the view up to date on the keys that made a transaction fail,
// and returns the error.
func (c *child) refresh(ctx context.Context, err error) error {
	if rollback, ok := errors.AsType[*consul.Rollback](err); ok {
		var stale []string
		for _, failure := range rollback.Failures {
			stale = append(stale, failure.Key)
		}
		_ = c.view.Sync(ctx, stale...) // a view that cannot be read stops the next pass
	}
	return err
}

// commit stores a plan's state and takes its steps. It reports whether it tried
// to change anything.
func (c *child) commit(ctx context.Context, p *plan.Plan) (acted bool, err error) {
	job := &job{child: c, spec: p.Spec, frozen: p.Frozen}
	defer func() {
		c.account(job, p)
		if err != nil {
			// Whether the last transaction committed may be unknown, and the
			// state may have been changed under us.
			c.stored = nil
			err = c.refresh(ctx, err)
		} else if len(job.stale) > 0 {
			err = c.view.Sync(ctx, job.stale...)
		}
	}()
	if ops := append(c.stored.Save(p.State, p.Blueprint), p.StateOps...); len(ops) > 0 {
		acted = true
		writes, err := job.fenced(ctx, ops)
		if err != nil {
			return acted, err
		}
		c.stored.Saved(p.State, p.Blueprint, writes)
		c.record(p.Events...)
		c.bell.Ring()
	}
	var free, spending []plan.Step
	for _, step := range p.Steps {
		switch {
		case step.Ops == nil:
		case step.Spends():
			spending = append(spending, step)
		default:
			free = append(free, step)
		}
	}
	acted = acted || len(free)+len(spending) > 0
	if err := job.inParallel(ctx, free); err != nil {
		return acted, err
	}
	return acted, job.inTurn(ctx, spending)
}

// job is the commit of one plan.
type job struct {
	*child
	spec   kv.Entry
	frozen bool

	mu     sync.Mutex
	done   []plan.Step
	failed map[types.NodeName]consul.Failure
	// stale holds the keys that were not as the plan had read them.
	stale []string
}

// errStale is a conflict that was found by a read, before any transaction.
func errStale(key string) error {
	return &consul.Rollback{Failures: []consul.Failure{{Op: -1, Key: key, What: "the key exists after all"}}}
}

// fenced commits operations that count only while the spec is as the plan read it.
func (j *job) fenced(ctx context.Context, ops []kv.Op) ([]kv.Write, error) {
	// A transaction could check that there is no freeze only with leave to write one.
	var frozen bool
	j.view.Read(func(state *fleet.State) { frozen = state.Freeze(j.ref) != nil })
	if frozen && !j.frozen {
		return nil, errStale(keys.Freeze(j.ref))
	}
	if j.spec.Exists() {
		return j.write(ctx, append(ops, kv.Unchanged(j.spec.Key, j.spec.ModifyIndex))...)
	}
	if err := j.confirmAbsent(ctx, j.spec.Key); err != nil {
		return nil, err
	}
	return j.write(ctx, ops...)
}

func (c *child) confirmAbsent(ctx context.Context, key string) error {
	entry, err := c.client.Get(ctx, key)
	if err == nil && entry.Exists() {
		return errStale(key)
	}
	return err
}

// smallBatch is the most steps that go without waiting for a bulk writer's slot,
// so that one node's change never queues behind another set's ten thousand.
const smallBatch = 8

func (j *job) inParallel(ctx context.Context, steps []plan.Step) error {
	if len(steps) <= smallBatch {
		return j.inTurn(ctx, steps)
	}
	var group errgroup.Group
	// After a failure no batch is begun, but those under way are seen through.
	open, stop := context.WithCancel(ctx)
	defer stop()
	for len(steps) > 0 {
		batch := steps[:fitting(nil, steps)]
		if j.bulk.acquire(open, len(batch)) != nil {
			break
		}
		steps = steps[len(batch):]
		group.Go(func() error {
			defer j.bulk.release()
			err := j.take(ctx, batch)
			if err != nil {
				stop()
			}
			return err
		})
	}
	return errors.Join(group.Wait(), ctx.Err())
}

func (j *job) inTurn(ctx context.Context, steps []plan.Step) error {
	for len(steps) > 0 {
		var state []kv.Op
		if steps[0].Spends() {
			state = j.stored.Save(plan.Spend(j.stored.State, steps[:1], time.Now()), nil)
		}
		batch := steps[:fitting(state, steps)]
		steps = steps[len(batch):]
		if err := j.takePaced(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) takePaced(ctx context.Context, steps []plan.Step) error {
	if len(steps) > smallBatch {
		if err := j.bulk.acquire(ctx, len(steps)); err != nil {
			return err
		}
		defer j.bulk.release()
	}
	return j.take(ctx, steps)
}

// fitting returns how many of the steps fit in one fenced transaction beside
// some other operations. It is at least one.
func fitting(beside []kv.Op, steps []plan.Step) int {
	var batch kv.Batch
	fences := []kv.Op{{Verb: kv.CheckSession}, {Verb: kv.CheckIndex}}
	batch.Add(append(fences, beside...)...)
	n := 0
	for n < len(steps) && batch.Add(steps[n].Ops...) {
		n++
	}
	return max(n, 1)
}

// take commits steps in one transaction. A step that fails is set aside, and the
// others are tried again without it.
func (j *job) take(ctx context.Context, steps []plan.Step) error {
	for len(steps) > 0 {
		err := j.try(ctx, steps)
		rollback, ok := errors.AsType[*consul.Rollback](err)
		if !ok {
			return err
		}
		for _, failure := range rollback.Failures {
			if failure.Key == j.spec.Key || failure.Key == keys.Lock(j.ref) || failure.Key == keys.State(j.ref) {
				return err
			}
		}
		before := len(steps)
		steps = slices.DeleteFunc(slices.Clone(steps), func(step plan.Step) bool { return j.blame(step, rollback) })
		if len(steps) == before {
			return err
		}
	}
	return nil
}

func (j *job) try(ctx context.Context, steps []plan.Step) error {
	var batch kv.Batch
	var confirmed string
	for _, step := range steps {
		if !batch.Add(step.Ops...) {
			return fmt.Errorf("the change to %s does not fit in a Consul transaction", step.Node)
		}
		if step.Absent != "" && step.Absent != confirmed {
			if err := j.confirmAbsent(ctx, step.Absent); err != nil {
				return err
			}
			confirmed = step.Absent
		}
	}
	ops := batch.Ops()
	var state setstate.State
	if steps[0].Spends() {
		state = plan.Spend(j.stored.State, steps, time.Now())
		ops = append(ops, j.stored.Save(state, nil)...)
	}
	writes, err := j.fenced(ctx, ops)
	if err != nil {
		return err
	}
	if steps[0].Spends() {
		j.stored.Saved(state, nil, writes)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.done = append(j.done, steps...)
	return nil
}

// blame reports whether a step had a part in a rollback, and notes it if so.
func (j *job) blame(step plan.Step, rollback *consul.Rollback) bool {
	for _, failure := range rollback.Failures {
		if step.Absent == failure.Key || slices.ContainsFunc(step.Ops, func(op kv.Op) bool { return op.Key == failure.Key }) {
			j.mu.Lock()
			defer j.mu.Unlock()
			if j.failed == nil {
				j.failed = map[types.NodeName]consul.Failure{}
			}
			j.failed[step.Node] = failure
			if !failure.Denied() {
				j.stale = append(j.stale, failure.Key)
			}
			return true
		}
	}
	return false
}
