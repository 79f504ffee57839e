package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/logtail"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/orders"
)

// request is an order to send a pod's output.
type request struct {
	orders.Order
	// session holds the order's key, unless a person wrote that by hand.
	session kv.Session
}

// reply gives each open request one reply, and deletes every other. A reply is held
// by the session of whoever asked, so it goes with them whatever becomes of the agent.
func (a *agent) reply(ctx context.Context, open []request) error {
	stored, _, err := a.client.Names(ctx, orders.Replies(a.cfg.Node), "", consul.Wait{})
	if err != nil {
		return err
	}
	send := func(op kv.Op) {
		_, failure := a.client.Txn(ctx, a.fence(), op)
		err = errors.Join(err, failure)
	}
	for _, key := range stored {
		if !slices.ContainsFunc(open, func(r request) bool { return r.ReplyKey(a.cfg.Node) == key }) {
			send(kv.Op{Verb: kv.Delete, Key: key})
		}
	}
	for _, r := range open {
		if key := r.ReplyKey(a.cfg.Node); !slices.Contains(stored, key) {
			text, flags := a.output(ctx, r.Order)
			send(kv.Op{Verb: kv.Lock, Key: key, Value: text, Flags: flags, Session: cmp.Or(r.session, a.state.Session)})
		}
	}
	return err
}

// output returns the value and the flags of a reply.
func (a *agent) output(ctx context.Context, order orders.Order) ([]byte, kv.Flags) {
	if _, err := pods.LogFiles(a.cfg.Root, order.Pod); errors.Is(err, fs.ErrNotExist) {
		return fmt.Appendf(nil, "pod %s has no output there", order.Pod), orders.ReplyAbsent
	}
	var (
		text []byte
		cut  bool
	)
	tail, err := orders.ParseTail(order.Note)
	if err == nil {
		err = a.runner.CheckMaskable(order.Pod)
	}
	if err == nil {
		text, cut, err = logtail.Pod{Root: a.cfg.Root, ID: order.Pod, Process: tail.Process, Lines: tail.Lines}.Last(ctx, orders.MaxReplyBytes)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return []byte(err.Error()), orders.ReplyAbsent
	case err != nil:
		return []byte(err.Error()), orders.ReplyFailed
	case cut:
		return text, orders.ReplyCut
	default:
		return text, 0
	}
}
