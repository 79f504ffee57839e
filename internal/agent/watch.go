package agent

import (
	"context"
	"fmt"
	"strings"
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
	// auditEvery is how often the agent checks the keys that it wrote. They
	// rarely need it, and watching them would take three more connections.
	auditEvery = 10 * time.Second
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
	// resume cuts short the pause after a failure.
	resume pace.Bell
}

func (a *agent) newWatches() []*watch {
	node := a.cfg.Node
	watches := []*watch{
		{key: keys.Intents.Folder(node), duty: a.following, maxRest: 2 * time.Second},
		{key: keys.PodLabels.Folder(node), duty: a.following, maxRest: 5 * time.Second},
		{key: keys.Cluster, duty: a.following, maxRest: 5 * time.Second},
		{key: keys.Taints.Folder(node), duty: a.heeding, maxRest: 5 * time.Second},
		{key: keys.Alives.Node(node), duty: a.locking, maxRest: 2 * time.Second},
	}
	for _, w := range watches {
		w.client, w.resume = a.client, pace.NewBell()
	}
	return watches
}

func (w *watch) run(ctx context.Context) {
	retry := pace.Backoff{Min: time.Second, Max: watchWait}
	rest := pace.Backoff{Min: 20 * time.Millisecond, Max: w.maxRest}
	var (
		seen  string
		index kv.Index
		asked time.Time
	)
	for ctx.Err() == nil {
		wait, began := consul.Wait{Index: index, For: pace.Jitter(watchWait)}, time.Now()
		digest, next, err := w.read(ctx, wait)
		took := time.Since(began)
		news := digest != seen
		seen, index = digest, next
		// Asking now and then with no news covers a key that came and went unseen.
		if news || err != nil || time.Since(asked) > watchWait {
			asked = time.Now()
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
		if news || took > w.maxRest {
			rest.Reset()
		}
		_ = rest.Wait(ctx)
	}
}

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
	var digest strings.Builder
	fmt.Fprintln(&digest, list.Len())
	for i := range list.Len() {
		fmt.Fprintln(&digest, list.Key(i), list.ModifyIndex(i))
	}
	return digest.String(), list.Index, nil
}

// audit has the agent put back what someone else deleted or changed.
func (a *agent) audit(ctx context.Context) {
	for pace.Sleep(ctx, pace.Jitter(auditEvery)) == nil {
		a.locking.request()
		a.publishing.request()
		a.comparingLabels.request()
	}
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
