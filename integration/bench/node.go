package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	nodeTasks = 10
	// nodePause lets what the last trial set off come to an end.
	nodePause = time.Second
	// crashes is how often a task is killed as soon as it runs.
	crashes = 5
)

// oneNode runs real processes under a real agent, and under Nomad. Nomad's
// development mode keeps its store in memory, so this Consul does too.
func (b *bench) oneNode(ctx context.Context) error {
	return b.withRigOn(ctx, localconsul.Config{}, &world{}, func(ctx context.Context, r *rig) error {
		if err := errors.Join(os.Chmod(r.stage.dir, 0o755), r.startFarm(ctx)); err != nil {
			return err
		}
		// Counting the farm's connections would take a share of the cores.
		r.farm.connections.paused.Lock()
		defer r.farm.connections.paused.Unlock()
		ours, err := r.startAgent(ctx)
		if err != nil {
			return err
		}
		hosts, peer := []*nodeHost{ours}, &nodeHost{}
		if b.peers {
			peer, err = r.startNomad(ctx)
			if err != nil {
				return err
			}
			hosts = append(hosts, peer)
		}
		var tasks []string
		for i := range nodeTasks {
			tasks = append(tasks, fmt.Sprint("task", i))
		}

		b.say("submitting %d tasks", nodeTasks)
		if err := inTurns(ctx, hosts, tasks, (*nodeHost).run); err != nil {
			return err
		}
		b.add(fasterThan("Nomad", 8, "One node: submit until the process runs, p50", ours.submits.p50(), peer.submits.p50()))
		b.add(row{work: "One node: the same, each trial", measured: ours.submits.String(), against: peer.submits.String()})
		if err := pace.Sleep(ctx, time.Duration(b.scaled(int(settledFor)))+nodePause); err != nil {
			return err
		}
		if err := r.addMemory(ours, peer); err != nil {
			return err
		}
		if err := inTurns(ctx, hosts, tasks, (*nodeHost).restart); err != nil {
			return err
		}
		b.add(fasterThan("Nomad with no delay", 1, "One node: a killed process runs again, p50", ours.restarts.p50(), peer.restarts.p50()))
		b.add(row{work: "One node: the same, each trial", measured: ours.restarts.String(), against: peer.restarts.String()})
		loop, err := series(ctx, slices.Repeat(tasks[nodeTasks-1:], crashes), ours.killAndWait)
		if err != nil {
			return err
		}
		b.add(row{work: "One node: the next restarts of a crash loop", measured: loop.String(), target: "back off", verdict: judge(loop.backsOff())})
		return nil
	})
}

// ownCopy copies a program, so that no process outside a host shares its pages and
// lowers its PSS.
func (s *stage) ownCopy(ctx context.Context, program, name string) (string, error) {
	path := filepath.Join(s.dir, name)
	// Its pages are written out now, and not during a trial.
	return path, errors.Join(runIn(ctx, "", "install", "-m", "755", program, path), runIn(ctx, "", "sync", path))
}

func (r *rig) startAgent(ctx context.Context) (*nodeHost, error) {
	const name = "node1"
	program, err := r.stage.ownCopy(ctx, r.dsfarm, "dsfarm-agent")
	if err != nil {
		return nil, err
	}
	root := filepath.Join(r.stage.dir, "root")
	args := append([]string{"agent", "--node", name, "--root", root, "--label", "env=prod"}, r.consulFlags()...)
	head, err := r.stage.startFamily(root, program, args...)
	if err != nil {
		return nil, err
	}
	for _, key := range []string{keys.Cluster, keys.NodeLabels.Node(name)} {
		if err := r.store.await(ctx, key, kv.Entry.Exists); err != nil {
			return nil, err
		}
	}
	return r.stage.newHost("dsfarm", head, func(name string, command []string) func(context.Context) error {
		spec := newPlainSet(types.SetID(name), command...).apply
		return func(ctx context.Context) error { return r.store.write(ctx, spec) }
	})
}

func (r *rig) addMemory(ours, peer *nodeHost) error {
	var (
		theirs   []pid
		peersErr error
	)
	if r.peers {
		theirs, peersErr = peer.overhead()
	}
	own, err := ours.overhead()
	onNode, err1 := footprintOf(own...)
	servers, err2 := footprintOf(r.farm.pid, r.consulPid())
	nomad, err3 := footprintOf(theirs...)
	if err := errors.Join(peersErr, err, err1, err2, err3); err != nil {
		return err
	}
	r.add(smaller("Nomad", 15, fmt.Sprintf("One node, %d idle pods: PSS of the agent and its helpers", nodeTasks), onNode.pss, nomad.pss))
	dirty := smaller("Nomad", 0, "One node: the part of that which is not the program's file", onNode.dirty, nomad.dirty)
	dirty.target, dirty.verdict = "", ""
	r.add(dirty)
	r.add(row{work: "One node: PSS with the farm and Consul", measured: mebibytes(onNode.pss + servers.pss)})
	count := row{work: "One node: processes other than the pods", measured: fmt.Sprint(len(own))}
	if r.peers {
		count.against = fmt.Sprint("Nomad: ", len(theirs))
	}
	r.add(count)
	return nil
}

func (s samples) String() string {
	var each []string
	for _, took := range s {
		each = append(each, duration(took))
	}
	return strings.Join(each, ", ")
}

// backsOff reports whether each wait is longer than the last, up to a second or more.
func (s samples) backsOff() bool { return slices.IsSorted(s) && s.percentile(100) >= time.Second }
