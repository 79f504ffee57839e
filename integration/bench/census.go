package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

const (
	censusSets      = 200
	maxStatusWrites = 20
	maxCensusLag    = time.Minute
)

// census counts the statuses written when a node joins that no set selects.
func (b *bench) census(ctx context.Context) error {
	w := newWorld(b.seed, b.scaled(smallFleet))
	w.sets = rackSets(b.scaled(censusSets), len(w.nodes)/nodesPerRack)
	return b.withRig(ctx, w, func(ctx context.Context, r *rig) error {
		if _, err := r.coldStart(ctx, "join"); err != nil {
			return err
		}
		writes, err := r.statusWrites(ctx, w.newNode("web9999.ams", roles[0], sites[0], "none"))
		if err != nil {
			return err
		}
		most := 0
		for i, at := range writes {
			end, _ := slices.BinarySearch(writes, at+time.Second)
			most = max(most, end-i)
		}
		work, lag := fmt.Sprintf("A node joins that none of %d sets selects: ", len(w.sets)), writes[len(writes)-1]
		b.add(row{work: work + "most status writes in a second", measured: commas(most), target: fmt.Sprintf("at most %d", maxStatusWrites), verdict: judge(most <= maxStatusWrites)})
		b.add(row{work: work + "every status counts it", measured: duration(lag), target: "at most " + duration(maxCensusLag), verdict: judge(lag <= maxCensusLag)})
		return nil
	})
}

// statusWrites registers a node, and returns when each write of a status was seen,
// until all of them count the node.
func (r *rig) statusWrites(ctx context.Context, joiner *node) (writes []time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, after, err := r.store.list(ctx, string(keys.Statuses), 0)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := r.store.write(ctx, joiner.register(r.session)...); err != nil {
		return nil, err
	}
	behind := func(entry kv.Entry) bool {
		return decodeStatus(entry).Reasons[status.NotSelected] != len(r.nodes)+1-nodesPerRack
	}
	for {
		entries, index, err := r.store.list(ctx, string(keys.Statuses), after)
		if err != nil {
			return nil, fmt.Errorf("wait for every status to count a new node: %w", err)
		}
		for _, entry := range entries {
			if entry.ModifyIndex > after {
				writes = append(writes, time.Since(began))
			}
		}
		if !slices.ContainsFunc(entries, behind) {
			return writes, nil
		}
		after = index
		_ = pace.Sleep(ctx, floorSettle)
	}
}
