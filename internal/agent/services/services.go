// Package services keeps the Consul agent's services the same as the pods' offers.
// It makes no request for a root that has never had one.
package services

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// roundEvery is how often every service is looked for, and its check renewed.
	roundEvery = 5 * time.Minute
	// awaitTimeout is the longest that Consul can delay a pod's stop.
	awaitTimeout = 10 * time.Second
)

var check = consul.TTLCheck{
	Name:  "dsfarm pod",
	Notes: "Follows the pod's health, which dsfarm describe shows. An expired TTL means that dsfarm's agent is not running.",
	TTL:   2 * roundEvery,
	// As long as Consul keeps a dead node.
	ReapAfter: 72 * time.Hour,
}

// Config configures a Registrar. Every field is required.
type Config struct {
	Client *consul.Client
	Node   types.NodeName
	Root   string
	Log    logrus.FieldLogger
	// Address returns the node's present address, which may be zero.
	Address func() netip.Addr
	// Changed is called when what Warnings returns has changed. It must not block.
	Changed func()
}

// Registrar registers the services of one root's pods. It is safe for concurrent use.
type Registrar struct {
	cfg   Config
	owner owner

	bell pace.Bell
	// waiters takes channels that are closed after the next pass.
	waiters  chan chan struct{}
	roundDue atomic.Bool
	// sweepDue asks for a look at Consul's services even if none is known or wanted.
	sweepDue atomic.Bool
	warnings atomic.Pointer[[]string]

	// The rest belongs to Run.
	book *book
}

// New returns a Registrar that does nothing until Run.
func New(cfg Config) *Registrar {
	r := &Registrar{cfg: cfg, owner: newOwner(cfg.Client.Prefix(), cfg.Node), bell: pace.NewBell(), waiters: make(chan chan struct{})}
	r.warnings.Store(new([]string))
	return r
}

// Wake says that the pods' offers may have changed. It does not block.
func (r *Registrar) Wake() { r.bell.Ring() }

// Recheck says that the Consul agent may have restarted, and lost what it was told.
func (r *Registrar) Recheck() {
	r.roundDue.Store(true)
	r.bell.Ring()
}

// Sweep says that the node may have services which its root does not know of.
func (r *Registrar) Sweep() {
	r.sweepDue.Store(true)
	r.bell.Ring()
}

// Await returns once Consul has been told of the offers as they now are, or that
// has failed or is taking too long.
func (r *Registrar) Await(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()
	done := make(chan struct{})
	select {
	case r.waiters <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// Warnings says which services are not in Consul as they should be, and why.
func (r *Registrar) Warnings() []string { return *r.warnings.Load() }

// Run follows the pods until ctx ends, and leaves their services as they then are.
func (r *Registrar) Run(ctx context.Context, running func() []pods.Status) {
	var err error
	r.book, err = loadBook(r.cfg.Root)
	if err != nil {
		r.cfg.Log.WithError(err).Warn("cannot read the list of the pods' services; asking Consul for it")
	}
	if err != nil || slices.ContainsFunc(running(), func(pod pods.Status) bool { return pod.Offer.Unknown }) {
		r.sweepDue.Store(true)
	}
	r.roundDue.Store(true)
	rounds := time.NewTicker(roundEvery)
	defer rounds.Stop()
	retry := pace.Backoff{Min: 250 * time.Millisecond, Max: time.Minute}
	var waiter chan struct{}
	for ctx.Err() == nil {
		var again <-chan time.Time
		if r.pass(ctx, running()) {
			retry.Reset()
		} else {
			again = time.After(retry.Next())
		}
		if waiter != nil {
			close(waiter)
			waiter = nil
		}
		select {
		case waiter = <-r.waiters:
		case <-rounds.C:
			r.roundDue.Store(true)
		case <-r.bell:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// pass does whatever is due, and reports whether all of it succeeded.
func (r *Registrar) pass(ctx context.Context, running []pods.Status) bool {
	wanted := r.owner.wanted(r.cfg.Node, running, r.cfg.Address)
	surveyErr := r.survey(ctx, len(wanted) > 0)
	// Stored first, so that the next agent knows of whatever this one registers.
	r.book.add(wanted)
	r.saveBook()
	defer r.saveBook()

	var warnings []string
	fault, token := surveyErr, r.cfg.Client.TokenMark()
	for _, s := range r.book.steps(wanted, unknownPods(running), token) {
		// Where Consul gives no answer, each further request would only add its timeout.
		if answered(fault) {
			fault = r.take(ctx, s, token)
		}
		if fault != nil {
			warnings = append(warnings, fmt.Sprintf("Consul is out of date on service %s of pod %s: %v", s.service.Name, podOf(s.service), fault))
		}
	}
	if ctx.Err() == nil {
		r.warn(warnings)
	}
	return surveyErr == nil && warnings == nil
}

// answered reports whether a request that ended with err had a reply.
func answered(err error) bool {
	_, refused := errors.AsType[*consul.StatusError](err)
	return err == nil || refused || errors.Is(err, consul.ErrDenied)
}

// survey corrects the book by what the Consul agent has, if that is due.
func (r *Registrar) survey(ctx context.Context, anyWanted bool) error {
	if !anyWanted && len(r.book.entries) == 0 && !r.sweepDue.Load() {
		return nil
	}
	if round, sweep := r.roundDue.Swap(false), r.sweepDue.Swap(false); !round && !sweep {
		return nil
	}
	listed, err := r.cfg.Client.LocalServices(ctx)
	if err != nil {
		r.sweepDue.Store(true)
		return err
	}
	r.book.see(listed, r.owner)
	return nil
}

func (r *Registrar) take(ctx context.Context, s step, token consul.TokenMark) error {
	client, id := r.cfg.Client, s.service.ID
	// Whatever fails may have happened all the same, so it is done again from the start.
	r.book.entries[id] = entry{service: s.service, present: r.book.entries[id].present}
	var err error
	if s.register {
		err = client.RegisterService(ctx, s.service, check, s.passing)
	}
	log := r.cfg.Log.WithFields(logrus.Fields{"pod": podOf(s.service), "service": s.service.Name})
	if s.remove {
		if !answered(err) {
			return err
		}
		if err = client.DeregisterService(ctx, id); err == nil {
			delete(r.book.entries, id)
			log.Info("deregistered a service")
		}
		return err
	}
	if err == nil {
		err = client.UpdateService(ctx, id, s.passing)
	}
	if err != nil {
		return err
	}
	r.book.entries[id] = entry{service: s.service, present: true, token: token, renewed: true, passing: s.passing}
	if s.register {
		log.Info("registered a service")
	}
	return nil
}

// saveBook only logs a failure: a service is worth more than the record of it.
func (r *Registrar) saveBook() {
	if err := r.book.save(); err != nil {
		r.cfg.Log.WithError(err).Warn("cannot store the list of the pods' services")
	}
}

func (r *Registrar) warn(warnings []string) {
	old := r.Warnings()
	if slices.Equal(old, warnings) {
		return
	}
	for _, warning := range warnings {
		if !slices.Contains(old, warning) {
			r.cfg.Log.Warn(warning)
		}
	}
	r.warnings.Store(&warnings)
	r.cfg.Changed()
}
