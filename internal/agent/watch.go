package agent

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	// watchWait bounds how long a folder's watch sleeps through the recursive
	// delete of a parent. A watch on one key does wake, so the one on the lock
	// is what notices an emptied Consul.
	watchWait = time.Minute
	// briskRest is the longest rest of a watch that has had news lately.
	briskRest = 2 * time.Second
)

// watch asks for a duty whenever a key, or a folder's keys, may have changed.
type watch struct {
	client *consul.Client
	key    string
	duty   *duty
	// maxRest caps the pause after replies with no news. What does not exist
	// has the index of the whole store, so in a busy fleet every write would
	// otherwise bring a request from every node.
	maxRest time.Duration
	// off is set while the watch is not needed, and holds no connection.
	off atomic.Bool
	// resume cuts short the pause after a failure, or while it is off.
	resume pace.Bell
}

// watches has three that always run. An idle agent's requests, a second, are then at most
// 0.2 for its session, 0.1 for the audit and its timeouts, and 0.1 for each empty folder.
type watches struct {
	intents, taints, lock *watch
	// podLabels and cluster run while a pod may be waiting for a change to those.
	podLabels, cluster *watch
}

func (a *agent) newWatches() watches {
	node := a.cfg.Node
	of := func(key string, d *duty, maxRest time.Duration) *watch {
		return &watch{client: a.client, key: key, duty: d, maxRest: maxRest, resume: pace.NewBell()}
	}
	ws := watches{
		intents:   of(keys.Intents.Folder(node), a.following, 12*time.Second),
		taints:    of(keys.Taints.Folder(node), a.heeding, 12*time.Second),
		lock:      of(keys.Alives.Node(node), a.locking, briskRest),
		podLabels: of(keys.PodLabels.Folder(node), a.following, 5*time.Second),
		cluster:   of(keys.Cluster, a.following, 5*time.Second),
	}
	ws.podLabels.need(false)
	ws.cluster.need(false)
	return ws
}

func (ws watches) all() []*watch {
	return []*watch{ws.intents, ws.taints, ws.lock, ws.podLabels, ws.cluster}
}

// need turns the watch on or off. One that is turned on reports news at once.
func (w *watch) need(needed bool) {
	if wasOff := w.off.Swap(!needed); wasOff && needed {
		w.resume.Ring()
	}
}

func (w *watch) run(ctx context.Context) {
	for ctx.Err() == nil {
		w.follow(ctx)
		w.resume.Wait(ctx, time.Hour)
	}
}

// follow returns when the watch is off. It cancels no query, as Consul would go on
// counting its connection.
func (w *watch) follow(ctx context.Context) {
	retry, rest := pace.Backoff{Min: time.Second, Max: watchWait}, pace.Backoff{Min: 20 * time.Millisecond}
	var (
		seen   string
		index  kv.Index
		newsAt time.Time
	)
	for ctx.Err() == nil && !w.off.Load() {
		wait, began := consul.Wait{Index: index, For: pace.Jitter(watchWait)}, time.Now()
		digest, next, err := w.read(ctx, wait)
		took := time.Since(began)
		news := digest != seen
		seen, index = digest, next
		if news || err != nil {
			newsAt = time.Now()
			w.duty.request() // the duty's own reads report any fault
		}
		if err != nil {
			w.resume.Wait(ctx, retry.Next())
			continue
		}
		retry.Reset()
		if next <= wait.Index && took < wait.For {
			index = 0 // a snapshot restore answers early with the old data
		}
		rest.Max = restLimit(time.Since(newsAt), w.maxRest)
		if news || took > rest.Max {
			rest.Reset()
		}
		_ = rest.Wait(ctx)
	}
}

// restLimit grows with the time since the last news, so that a node which has just
// joined hears of its first pod quickly.
func restLimit(quiet, most time.Duration) time.Duration { return min(max(briskRest, quiet/5), most) }

// read returns a digest, never empty, that changes when the watched keys do.
func (w *watch) read(ctx context.Context, wait consul.Wait) (string, kv.Index, error) {
	if !keys.IsFolder(w.key) {
		entry, index, err := w.client.Watch(ctx, w.key, wait)
		if err != nil {
			return "", 0, err
		}
		return fmt.Sprint(entry.ModifyIndex, entry.Session), index, nil
	}
	list, err := w.client.List(ctx, w.key, wait)
	if err != nil {
		return "", 0, err
	}
	defer list.Release()
	var digest strings.Builder
	fmt.Fprintln(&digest, list.Len())
	for i := range list.Len() {
		fmt.Fprintln(&digest, list.Key(i), list.ModifyIndex(i))
	}
	return digest.String(), list.Index, nil
}

// list reads a folder. Consul answers a list that the token may not read with
// no keys, so an empty one is confirmed by a read that fails loudly.
func (a *agent) list(ctx context.Context, folder string) ([]kv.Entry, error) {
	entries, _, err := a.listAt(ctx, folder)
	return entries, err
}

// listAt is list, with the index of the reply.
func (a *agent) listAt(ctx context.Context, folder string) ([]kv.Entry, kv.Index, error) {
	entries, index, err := a.client.Entries(ctx, folder, consul.Wait{})
	if err == nil && len(entries) == 0 {
		_, err = a.client.Get(ctx, folder)
	}
	return entries, index, err
}
