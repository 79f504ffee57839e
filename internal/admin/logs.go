package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/orders"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// LogsQuery says whose output to fetch. It has a Set or a Pod.
type LogsQuery struct {
	Node types.NodeName
	Set  types.SetRef
	Pod  types.PodID
	orders.Tail
	Timeout time.Duration
}

// Logs is the last output of a pod, with its secrets masked.
type Logs struct {
	Text string
	// Cut is set if the first lines did not fit.
	Cut bool
}

// Logs asks a node's agent for a pod's output. The order and the reply are held by a
// session, so Consul deletes both even if this process is killed.
func (o Operator) Logs(ctx context.Context, q LogsQuery) (Logs, error) {
	node, err := o.readOrdered(ctx, q.Node, q.Set)
	if err == nil && q.Set.ID != "" {
		q.Pod, err = node.podOf(q.Set)
	}
	if err == nil {
		err = node.checkObeysNow("send a pod's output")
	}
	if err != nil {
		return Logs{}, err
	}
	// It has lapsed from the start, so it counts only while the session holds it.
	order := orders.Order{Verb: orders.Logs, Pod: q.Pod, Tag: rand.Text(), Until: time.Unix(0, 0), Note: q.String()}
	var reply kv.Entry
	err = o.withSession(ctx, "dsfarm-logs:"+string(q.Node), func(session kv.Session) error {
		if _, err := o.Client.Txn(ctx, kv.Op{Verb: kv.Lock, Key: order.Key(q.Node), Value: order.Value(), Session: session}); err != nil {
			return err
		}
		return await(ctx, q.Timeout, func(ctx context.Context) (awaited string, err error) {
			if reply, err = o.Client.Get(ctx, order.ReplyKey(q.Node)); !reply.Exists() {
				awaited = fmt.Sprintf("the agent of node/%s has not answered; check that it runs", q.Node)
			}
			return awaited, err
		})
	})
	switch {
	case err != nil:
		return Logs{}, err
	case reply.Flags == orders.ReplyAbsent:
		return Logs{}, NotFound{fmt.Errorf("node/%s: %.1000s", q.Node, reply.Value)}
	case reply.Flags == orders.ReplyFailed:
		return Logs{}, fmt.Errorf("node/%s: %.1000s", q.Node, reply.Value)
	}
	return Logs{Text: string(reply.Value), Cut: reply.Flags == orders.ReplyCut}, nil
}

// withSession runs use with a session, which it renews meanwhile and then ends.
func (o Operator) withSession(ctx context.Context, name string, use func(kv.Session) error) error {
	session, err := o.Client.CreateSession(ctx, name)
	if errors.Is(err, consul.ErrDenied) {
		return fmt.Errorf("%w; this command needs a session on the Consul agent that it talks to, as deploy/acl/operator.hcl grants", err)
	} else if err != nil {
		return err
	}
	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	// If the session is lost, so is the reply, and the wait for that times out.
	renewer.Go(func() { _ = o.Client.KeepSession(renewing, session, func(error) {}) })
	err = use(session)
	stop()
	renewer.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	_ = o.Client.DestroySession(ctx, session) // It otherwise expires.
	return err
}
