package agent

import (
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	// auditEvery is about how often the agent checks the keys that it relies on and does not
	// watch. They rarely change, and each watch would take a connection.
	auditEvery = 21 * time.Second
	// auditSlack is the last part of that time, in which a renewal of the session is awaited.
	// A check that follows one uses its connection, where one beside it would open another.
	auditSlack = 6 * time.Second
	// rereadEvery is how often it reads everything afresh. That finds what neither a check
	// nor a watch can: a key that was added beside its own, or that came and went unseen.
	rereadEvery = 5 * time.Minute
)

// unwatched holds checks that keys are as the agent last read or wrote them.
type unwatched struct {
	cluster, record, reports []kv.Op
}

// checksOf leaves out absent keys, since Consul lets only a writer check for that.
func checksOf(entries ...kv.Entry) (checks []kv.Op) {
	for _, entry := range entries {
		if entry.Exists() {
			checks = append(checks, kv.Unchanged(entry.Key, entry.ModifyIndex))
		}
	}
	return checks
}

// checksAfter returns the checks for entries once some of them have been written.
func checksAfter(entries []kv.Entry, writes []kv.Write) []kv.Op {
	entries = slices.DeleteFunc(entries, func(entry kv.Entry) bool {
		return slices.ContainsFunc(writes, func(write kv.Write) bool { return write.Key == entry.Key })
	})
	for _, write := range writes {
		entries = append(entries, write.Entry)
	}
	return checksOf(entries...)
}

// audit asks Consul whether any of those keys has changed, in one request for up to
// 30 pods. If so, it has the agent put back what someone else deleted or edited.
func (a *agent) audit(ctx context.Context) error {
	if len(a.runner.DriverFaults()) > 0 {
		a.publishing.request() // A driver tries again when it is asked for its features.
	}
	for checks := range slices.Chunk(slices.Concat(a.unwatched.cluster, a.unwatched.record, a.unwatched.reports), kv.MaxOps-1) {
		if _, err := a.client.Txn(ctx, append(checks, a.fence())...); err != nil {
			// Their own reads tell a change from a fault, and report the fault.
			a.locking.request()
			a.following.request()
			a.publishing.request()
			break
		}
	}
	return nil
}

// remind makes the duties due that nothing else would.
func (a *agent) remind(ctx context.Context) {
	next := time.Now().Add(pace.Jitter(rereadEvery))
	for pace.Sleep(ctx, pace.Jitter(auditEvery-auditSlack)) == nil {
		select {
		case <-a.renewed: // an earlier one
		default:
		}
		a.renewed.Wait(ctx, auditSlack)
		a.auditing.request()
		a.comparingLabels.request()
		if time.Now().After(next) {
			next = time.Now().Add(pace.Jitter(rereadEvery))
			a.following.request()
			a.heeding.request()
			a.publishing.request()
		}
	}
}
