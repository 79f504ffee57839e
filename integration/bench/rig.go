package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// rig is a fresh Consul that holds one world.
type rig struct {
	*bench
	*world
	stage   *stage
	server  *localconsul.Server
	store   *store
	session kv.Session
	// farm is nil until startFarm.
	farm *farm
	// excuseConsul lets the running server end without ending the stage.
	excuseConsul func()
}

func (b *bench) withRig(ctx context.Context, w *world, work func(context.Context, *rig) error) error {
	return b.withRigOn(ctx, localconsul.Config{OnDisk: true}, w, work)
}

// withRigOn is withRig on a Consul with other settings.
func (b *bench) withRigOn(ctx context.Context, consul localconsul.Config, w *world, work func(context.Context, *rig) error) error {
	return b.onStage(ctx, func(ctx context.Context, s *stage) error {
		b.say("storing a fleet: nodes %s, sets %s", commas(len(w.nodes)), commas(len(w.sets)))
		consul.Binary, consul.Dir = b.consul, filepath.Join(s.dir, "consul")
		server, err := localconsul.Start(ctx, consul)
		if err != nil {
			return err
		}
		s.cleanups = append(s.cleanups, server.Kill, server.Stop)
		r := &rig{bench: b, world: w, stage: s, server: server, store: newStore(server.Addr())}
		r.expectConsul()
		defer r.store.client.CloseIdleConnections()
		r.session, err = r.store.createSession(ctx)
		if err != nil {
			return err
		}
		if err := r.store.send(ctx, transactions(w.contents(r.session))); err != nil {
			return err
		}
		if err := r.consulPid().awaitQuiet(ctx); err != nil {
			return err
		}
		err = work(ctx, r)
		if err != nil && r.farm != nil {
			return fmt.Errorf("%w\nthe farm had up to %d connections to Consul, and its log ends:\n%s", err, r.farm.connections.peak.Load(), s.logTail(b.dsfarm))
		}
		return err
	})
}

// expectConsul ends the stage if the server that now runs ends.
func (r *rig) expectConsul() {
	var excused atomic.Bool
	r.excuseConsul = func() { excused.Store(true) }
	done := r.server.Done()
	go func() {
		if <-done; !excused.Load() {
			r.stage.abort(fmt.Errorf("the Consul server ended; its log ends:\n%s", r.server.LogTail()))
		}
	}()
}

func (r *rig) restartConsul(ctx context.Context) error {
	r.excuseConsul()
	if err := r.server.Restart(ctx); err != nil {
		return err
	}
	r.expectConsul()
	r.store.client.CloseIdleConnections()
	return nil
}

func (r *rig) consulPid() pid { return pid(r.server.Pid()) }

// coldStart starts the farm, and returns how long it took to write every status.
func (r *rig) coldStart(ctx context.Context, phase string) (took time.Duration, err error) {
	r.say("starting the farm")
	began := time.Now()
	if err := r.startFarm(ctx); err != nil {
		return 0, err
	}
	err = r.profiled(ctx, phase, func() error {
		err := r.awaitStatuses(ctx, "written", func(st status.Status) bool { return st.Farm == farmName })
		took = time.Since(began)
		return err
	})
	if err != nil {
		return 0, err
	}
	return took, r.awaitConverged(ctx)
}

// awaitConverged also shows that the stored fleet is what a farm would have made.
func (r *rig) awaitConverged(ctx context.Context) error {
	err := r.awaitStatuses(ctx, "converged", func(st status.Status) bool { return st.State == status.Converged && st.Available == st.Desired })
	if err != nil {
		return err
	}
	steps, err := r.farm.metric(ctx, "dsfarm_steps_total")
	if err != nil {
		return err
	}
	if steps > 0 {
		return fmt.Errorf("the farm changed %v pods of a fleet that was stored as settled", steps)
	}
	return r.farm.awaitQuiet(ctx)
}

func (r *rig) awaitStatuses(ctx context.Context, what string, wanted func(status.Status) bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := 0
	for after := kv.Index(0); ; {
		entries, index, err := r.store.list(ctx, string(keys.Statuses), after)
		if err != nil {
			return fmt.Errorf("%d of %d statuses are %s: %w", done, len(r.sets), what, err)
		}
		after, done = index, 0
		for _, entry := range entries {
			if wanted(decodeStatus(entry)) {
				done++
			}
		}
		if done == len(r.sets) {
			return nil
		}
		// A longer list is read less often, so that watching takes little of a core.
		_ = pace.Sleep(ctx, time.Duration(len(entries))*200*time.Microsecond)
	}
}

// decodeStatus gives the zero Status for a key that is absent.
func decodeStatus(entry kv.Entry) (st status.Status) {
	_ = json.Unmarshal(entry.Value, &st)
	return st
}
