package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/fleet"
)

const (
	bigFleetNodes = 10_000
	maxRSS        = 300 << 20
	settledFor    = time.Minute
)

var daemons = []string{
	"auditd", "backup", "certsync", "chrony", "dnscache", "envoy", "firewall", "gpuwatch", "hwcheck", "inventory",
	"janitor", "kdump", "logship", "monitor", "netprobe", "osquery", "patcher", "secrets", "tracer", "vulnscan",
}

// bigFleet runs the phases that share a fleet with twenty sets on every node.
func (b *bench) bigFleet(ctx context.Context) error {
	w := newWorld(b.seed, b.scaled(bigFleetNodes))
	for _, name := range daemons {
		w.sets = append(w.sets, everywhere(name))
	}
	rolling, others := w.sets[0], w.sets[1:]
	idle, loaded := w.withhold(b.trials, others), w.withhold(loadTrials*b.trials, others)
	name := commas(len(w.nodes)*len(w.sets)) + " pods"

	return b.withRig(ctx, w, func(ctx context.Context, r *rig) error {
		listed, err := r.startUp(ctx, name)
		if err != nil {
			return err
		}
		if b.wants("settled") {
			if err := r.settled(ctx, name); err != nil {
				return err
			}
		}
		var commandsErr error
		if b.wants("commands") {
			commandsErr = r.commands(ctx, name, listed)
		}
		if b.wants("load") {
			if err := r.load(ctx, name, rolling, idle, loaded); err != nil {
				return errors.Join(commandsErr, err)
			}
		}
		used, err := r.farm.usage()
		if err == nil {
			b.add(rssRow(name+": peak RSS over all phases", used.peakRSS))
			b.add(r.farm.connections.row(name))
		}
		return errors.Join(commandsErr, err)
	})
}

func rssRow(work string, bytes uint64) row {
	return row{work: work, measured: mebibytes(bytes), target: "under " + mebibytes(maxRSS), verdict: judge(bytes < maxRSS)}
}

// startUp starts the farm, and returns how long one bare list of its trees takes.
func (r *rig) startUp(ctx context.Context, name string) (time.Duration, error) {
	bare, err := r.listTrees(ctx, func(tree string) error {
		_, err := r.store.call(ctx, http.MethodGet, "kv/"+tree+"?recurse", nil, io.Discard)
		return err
	})
	if err != nil {
		return 0, err
	}
	if !r.wants("start") {
		_, err := r.coldStart(ctx, "start")
		return bare, err
	}
	client, err := api.NewClient(&api.Config{Address: r.server.Addr(), Scheme: "http", Transport: &http.Transport{DisableKeepAlives: true}})
	if err != nil {
		return 0, err
	}
	official, err := r.listTrees(ctx, func(tree string) error {
		_, _, err := client.KV().List(tree, new(api.QueryOptions).WithContext(ctx))
		return err
	})
	if err != nil {
		return 0, err
	}
	took, err := r.coldStart(ctx, "start")
	if err != nil {
		return 0, err
	}
	used, err := r.farm.usage()
	if err != nil {
		return 0, err
	}
	r.add(within(2, name+": cold start", took, "a bare list of each tree", bare))
	r.add(beside(name+": cold start", took, "`KV().List` of each tree", official))
	r.add(rssRow(name+": peak RSS while starting", used.peakRSS))
	return bare, nil
}

// listTrees times one read of each tree that a farm mirrors, one after another.
func (r *rig) listTrees(ctx context.Context, list func(tree string) error) (time.Duration, error) {
	r.say("listing the trees")
	began := time.Now()
	for _, tree := range fleet.Trees() {
		if err := list(string(tree)); err != nil {
			return 0, err
		}
	}
	took := time.Since(began)
	return took, r.consulPid().awaitQuiet(ctx)
}

// settled watches a farm that has nothing to do.
func (r *rig) settled(ctx context.Context, name string) error {
	const readBytes = "dsfarm_consul_read_bytes_total"
	window := time.Duration(float64(settledFor) * r.scale)
	r.say("leaving the fleet alone for %s", window)
	return r.profiled(ctx, "settled", func() error {
		indexBefore, err1 := r.store.index(ctx)
		readBefore, err2 := r.farm.metric(ctx, readBytes)
		before, err3 := r.farm.usage()
		if err := errors.Join(err1, err2, err3, pace.Sleep(ctx, window)); err != nil {
			return err
		}
		after, err1 := r.farm.usage()
		read, err2 := r.farm.metric(ctx, readBytes)
		index, err3 := r.store.index(ctx)
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		writes := "none"
		if index != indexBefore {
			writes = fmt.Sprintf("the index rose by %d", index-indexBefore)
		}
		work, cores := fmt.Sprintf("%s, settled for %.0f s: ", name, window.Seconds()), after.coresSince(before)
		r.add(row{work: work + "KV writes", measured: writes, target: "none", verdict: judge(index == indexBefore)})
		r.add(row{work: work + "farm CPU", measured: ofCore(cores), target: "under 1%", verdict: judge(cores < 0.01)})
		r.add(row{work: work + "read from Consul", measured: commas(int((read-readBefore)/after.at.Sub(before.at).Seconds())) + " bytes/s"})
		r.add(rssRow(work+"RSS", after.rss))
		return nil
	})
}
