package farm

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// childTick is the longest that a child goes without a pass.
	childTick = 30 * time.Second
	// lostTick is how often a child looks whether its lost state has been put back.
	lostTick = 5 * time.Second
	// soon gathers changes that alter only a set's status.
	soon = time.Second
	// stepsPerPass makes a large job look up from its work every second or so.
	stepsPerPass = 16384
	// heavyPlan is about what a plan of some thousands of nodes takes.
	heavyPlan = 20 * time.Millisecond
	// planRest times the cost of a plan is the pause before the next, so that one
	// large unsettled set cannot take a core from the others.
	planRest = 3
)

// errDone ends a child: its set is gone or handed off, or its lock is lost.
var errDone = errors.New("no longer serving the set")

var errPanic = errors.New("panic")

// child serves one set, under that set's lock.
type child struct {
	*term
	ref types.SetRef
	log logrus.FieldLogger

	bell       pace.Bell
	wakingSoon atomic.Bool
	handOff    atomic.Bool
	// planner is replaced after a panic.
	planner atomic.Pointer[plan.Planner]
	barrier barrier

	// The rest belongs to the child's own goroutine.
	locked bool
	// stored is nil when it must be read again, and the view brought up to date.
	stored *setstate.Folder
	// caughtUpTo is the index of a spec that the view's taints and labels are no older than.
	caughtUpTo kv.Index
	// light is set if the last plan was, so that the next need not wait its turn.
	light    bool
	setbacks setbacks
	reporter reporter
}

func newChild(t *term, ref types.SetRef) *child {
	c := &child{
		term: t, ref: ref, log: t.log.WithField("set", ref.String()),
		bell: pace.NewBell(),
	}
	c.planner.Store(plan.New(ref, t.client.Prefix()))
	return c
}

// wake asks for a pass. Like touch and wakeSoon, it does nothing on a nil child.
func (c *child) wake() {
	if c != nil {
		c.bell.Ring()
	}
}

// touch asks for a pass that looks at a node.
func (c *child) touch(node types.NodeName) {
	if c != nil {
		c.planner.Load().Touch(node)
		c.bell.Ring()
	}
}

// wakeSoon asks for a pass in a while.
func (c *child) wakeSoon() {
	if c != nil && !c.wakingSoon.Swap(true) {
		time.AfterFunc(pace.Jitter(soon), func() {
			c.wakingSoon.Store(false)
			c.bell.Ring()
		})
	}
}

func (c *child) run(ctx context.Context) {
	defer c.retire(ctx)
	defer c.barrier.work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	retry := pace.Backoff{Min: 50 * time.Millisecond, Max: 10 * time.Second}
	for {
		pause, err := c.safePass(ctx)
		switch {
		case ctx.Err() != nil || errors.Is(err, errDone):
			return
		case err == nil:
			c.troubles.note(c.ref.String(), nil)
			retry.Reset()
			c.bell.Wait(ctx, pause)
		case consul.IsConflict(err):
			c.log.WithError(err).Debug("lost a race; planning again")
			_ = retry.Wait(ctx)
		default:
			c.meters.passErrors.Inc(1)
			if c.troubles.note(c.ref.String(), err) {
				c.log.WithError(err).Error("cannot serve the set; trying again")
			}
			_ = retry.Wait(ctx)
		}
	}
}

func (c *child) retire(ctx context.Context) {
	c.troubles.note(c.ref.String(), nil)
	if c.locked {
		c.flushEvents(ctx)
		c.meters.forget(c.ref)
		c.log.Info("stopped serving")
	}
}

// safePass keeps a bug that one set meets from stopping the others.
func (c *child) safePass(ctx context.Context) (pause time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.meters.panics.Inc(1)
			c.log.WithField("stack", string(debug.Stack())).Errorf("panic: %v", cause)
			c.planner.Store(plan.New(c.ref, c.client.Prefix()))
			c.stored = nil
			err = fmt.Errorf("%w in the child of %s: %v", errPanic, c.ref, cause)
		}
	}()
	return c.pass(ctx)
}

// pass plans once, commits and reports. It returns how long the next can wait.
func (c *child) pass(ctx context.Context) (time.Duration, error) {
	if err := c.holdLock(ctx); err != nil {
		return 0, err
	}
	current, since := c.view.Current()
	if !current {
		return pace.Jitter(time.Second), nil // the farm reports the fault
	}
	c.planner.Load().Resume(since)
	if err := c.recall(ctx); err != nil {
		return 0, err
	}
	freshLabels, err := c.catchUpToSpec(ctx)
	if err != nil {
		return 0, err
	}
	p, cost := c.plan(freshLabels)
	if p.Spec.ModifyIndex != c.caughtUpTo {
		return 0, nil // the spec has changed in between
	}
	if p.NeedsSync {
		c.raiseBarrier(ctx, p.NeedsRecords)
	}
	if p.Undecided {
		return childTick, nil
	}
	acted, err := c.commit(ctx, p)
	if err != nil {
		return 0, err
	}
	if p.Finished {
		return 0, c.finish(ctx, p)
	}
	pause, err := c.report(ctx, p, acted)
	if err != nil {
		return 0, err
	}
	if !acted && cost > time.Millisecond {
		_ = pace.Sleep(ctx, planRest*cost)
	}
	if c.stored.Lost != "" {
		pause = min(pause, lostTick)
	}
	return until(pace.Earliest(p.Next, c.setbacks.next()), pause), nil
}

// holdLock takes the set's lock on the first pass, and on later ones ends the
// child if the lock is gone or is to be handed off.
func (c *child) holdLock(ctx context.Context) error {
	key := keys.Lock(c.ref)
	if !c.locked {
		_, err := c.view.Commit(ctx, kv.Op{Verb: kv.Lock, Key: key, Session: c.session})
		if consul.IsConflict(err) {
			// P2's sessions leave a lock delay, in which the lock looks free.
			_ = pace.Sleep(ctx, pace.Jitter(courtesy/4))
			return errDone
		}
		if err != nil {
			return fmt.Errorf("take %s: %w", key, err)
		}
		c.locked = true
		c.log.Info("serving")
	}
	lock := c.view.Entry(key)
	if lock.Session != c.session {
		c.log.Warn("lost the lock")
		return errDone
	}
	if c.handOff.Load() {
		c.flushEvents(ctx)
		if _, err := c.write(ctx, kv.Remove(key, lock.ModifyIndex)); err != nil {
			return err
		}
		return errDone
	}
	return nil
}

// recall reads the set's history, and makes sure that the view has every write
// made before: by the farm that had the set, or by a transaction of ours whose
// reply was lost. Otherwise a budget could be spent twice.
func (c *child) recall(ctx context.Context) error {
	if c.stored != nil && c.stored.Lost == "" {
		return nil
	}
	h, err := view.LoadHistory(ctx, c.client, c.ref)
	if err != nil {
		return err
	}
	if h.Entry.Exists() && (h.Lost == "" || c.stored == nil) {
		if err := c.view.Sync(ctx, string(keys.Intents), string(keys.PodLabels)); err != nil {
			return err
		}
	}
	c.stored = h
	return nil
}

// catchUpToSpec makes sure that a taint or a label which was written before the spec does
// not reach the view after it. They come by separate watches. It reports whether it read them.
func (c *child) catchUpToSpec(ctx context.Context) (bool, error) {
	var spec kv.Index
	c.view.Read(func(state *fleet.State) {
		if set := state.Set(c.ref); set != nil {
			spec = set.Entry.ModifyIndex
		}
	})
	if spec == c.caughtUpTo {
		return false, nil
	}
	if err := c.view.Sync(ctx, string(keys.Taints), string(keys.NodeLabels)); err != nil {
		return false, err
	}
	c.caughtUpTo = spec
	return true, nil
}

// plan also returns what the plan cost.
func (c *child) plan(freshLabels bool) (*plan.Plan, time.Duration) {
	if !c.light {
		c.planning <- struct{}{}
		defer func() { <-c.planning }()
	}
	syncedAt, now := c.barrier.passed(), time.Now()
	p := c.planner.Load().Plan(plan.Input{
		Fleet: c.view, Stored: c.stored, Now: now, SyncedAt: syncedAt, FreshLabels: freshLabels,
		MaxWrites: stepsPerPass, Resting: c.setbacks.resting(now), Overlap: c.overlaps.find,
	})
	cost := time.Since(now)
	c.meters.planTime.Update(cost)
	c.light = cost < heavyPlan
	return p, cost
}
