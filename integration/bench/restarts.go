package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const (
	restartFleet = 3_000
	restartCount = 7
)

// restarts kills a farm again and again, while another client at its address asks
// Consul a question.
func (b *bench) restarts(ctx context.Context) error {
	for _, apart := range []time.Duration{time.Second, time.Duration(b.scale * float64(10*time.Second))} {
		w, missing := b.oneSetWorld(restartFleet)
		if err := b.withRig(ctx, w, func(ctx context.Context, r *rig) error { return r.restart(ctx, apart, missing) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) restart(ctx context.Context, apart time.Duration, missing []pod) error {
	if _, err := r.coldStart(ctx, "restarts"); err != nil {
		return err
	}
	// The first gauge goes on counting through the later runs.
	connections := &r.farm.connections
	neighbour := &farm{address: r.server.Addr(), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}}
	asked, refused := 0, 0
	for range restartCount {
		r.stage.kills[r.farm.pid]()
		if err := r.startFarm(ctx); err != nil {
			return err
		}
		for end := time.Now().Add(apart); time.Now().Before(end); asked++ {
			if _, err := neighbour.fetch(ctx, "/v1/status/leader"); err != nil {
				refused++
			}
			if err := pace.Sleep(ctx, settle); err != nil {
				return err
			}
		}
	}
	work := fmt.Sprintf("%d restarts by SIGKILL, %s apart, %s nodes: ", restartCount, duration(apart), commas(len(r.nodes)))
	r.add(row{work: work + "another client's requests refused", measured: fmt.Sprintf("%d of %d", refused, asked), target: "none", verdict: judge(refused == 0)})
	r.add(row{work: work + "most connections to Consul", measured: commas(int(connections.peak.Load()))})
	if refused > 0 {
		return nil
	}
	// The first trial waits for the locks of a killed run to expire.
	if _, err := r.relabel(ctx, missing[0]); err != nil {
		return err
	}
	label, err := r.measure(ctx, "restarted", missing[1:max(1, len(missing)/4)], r.relabel)
	if err == nil {
		r.add(row{work: work + "then, label a node until its intent exists, p50", measured: duration(label.p50())})
	}
	return err
}
