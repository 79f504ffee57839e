package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// writers is how many transactions are in flight. The sooner a bulk change is
// whole, the likelier the removal guard is to judge it as one.
const writers = 4

// receipt says which groups of operations were committed, and the index that each key got.
type receipt struct {
	written []bool
	indexes map[string]kv.Index
}

// write commits groups of operations in as few transactions as hold them. joined lists
// the groups that belong in the same transaction as the one before.
func (o Operator) write(ctx context.Context, groups [][]kv.Op, joined ...int) (receipt, error) {
	done := receipt{written: make([]bool, len(groups)), indexes: map[string]kv.Index{}}
	var (
		mu     sync.Mutex
		failed bool
		pool   errgroup.Group
	)
	pool.SetLimit(writers)
	for from, to := 0, 0; to < len(groups); from = to {
		var batch kv.Batch
		to = fill(&batch, groups, from, joined)
		if to == from {
			return done, errors.Join(pool.Wait(), fmt.Errorf("%s is too large for a Consul transaction", groups[to][0].Key))
		}
		if len(batch.Ops()) == 0 {
			continue
		}
		// A set that is to take over a deleted one's pods must be there first.
		if slices.ContainsFunc(batch.Ops(), deletesSpec) {
			if err := pool.Wait(); err != nil {
				return done, err
			}
		}
		first, end := from, to
		pool.Go(func() error {
			mu.Lock()
			skip := failed
			mu.Unlock()
			if skip {
				return nil
			}
			writes, err := o.Client.Txn(ctx, batch.Ops()...)
			mu.Lock()
			defer mu.Unlock()
			failed = failed || err != nil
			for i := first; i < end; i++ {
				done.written[i] = err == nil && len(groups[i]) > 0
			}
			for _, write := range writes {
				done.indexes[write.Key] = write.ModifyIndex
			}
			return err
		})
		// No node may be deleted before it is listed as forgotten, since a retry cannot see it.
		if slices.ContainsFunc(batch.Ops(), func(op kv.Op) bool { return op.Key == keys.Forgotten }) {
			if err := pool.Wait(); err != nil {
				return done, err
			}
		}
	}
	return done, pool.Wait()
}

// fill adds groups to an empty batch, and returns the first that it left out. It parts
// joined groups only if no transaction holds them all.
func fill(batch *kv.Batch, groups [][]kv.Op, from int, joined []int) (to int) {
	for to = from; to < len(groups); {
		end := to + 1
		for slices.Contains(joined, end) {
			end++
		}
		if !batch.Add(slices.Concat(groups[to:end]...)...) {
			break
		}
		to = end
	}
	if to == from && batch.Add(groups[from]...) {
		to++
	}
	return to
}

func deletesSpec(op kv.Op) bool {
	_, isSpec := keys.ParseSet(op.Key)
	return isSpec && op.Verb == kv.DeleteCAS
}
