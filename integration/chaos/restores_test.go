//go:build chaos

package chaos

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// snapshot is a saved Consul, and the intents in it.
type snapshot struct {
	data    []byte
	intents check.Store
}

func (w *world) save() {
	w.consulBusy.Lock()
	defer w.consulBusy.Unlock()
	w.gate.Lock()
	defer w.gate.Unlock()
	w.await("a snapshot", testrig.Deadline, func() (err error) {
		w.saved.intents, err = w.read("intent/")
		if err != nil {
			return err
		}
		stream, _, err := w.consul.Client.Snapshot().Save(nil)
		if err != nil {
			return err
		}
		defer stream.Close()
		w.saved.data, err = io.ReadAll(stream)
		return err
	})
	w.transcript.logf("saved a snapshot")
}

func (w *world) restore(blow) {
	w.consulBusy.Lock()
	defer w.consulBusy.Unlock()
	w.gate.Lock()
	defer w.gate.Unlock()
	w.restores++
	w.transcript.rewound(w.saved.intents)
	w.await("the restore", testrig.Deadline, func() error { return w.consul.Client.Snapshot().Restore(nil, bytes.NewReader(w.saved.data)) })
}

// reimport follows the manual: it stops the farms, exports the keys, deletes them,
// and imports them one at a time, in the order of `consul kv import`. The agents run on.
func (w *world) reimport(blow) {
	w.faults.Wait()
	w.operator.editing.Lock()
	defer w.operator.editing.Unlock()
	for _, farm := range w.farms {
		farm.kill()
		defer farm.start()
	}
	w.gate.Lock()
	defer w.gate.Unlock()
	var export check.Store
	w.await("the export", testrig.Deadline, func() (err error) {
		export, err = w.read("")
		return err
	})
	w.restores++
	w.transcript.rewound(export)
	// The checker's own keys stay, since it goes by their indexes.
	names := slices.DeleteFunc(export.Under(""), func(key string) bool { return strings.HasPrefix(key, "chaos/") })
	var wipe []check.Op
	for _, tree := range []string{"daemon_sets/", "dsfarm/", "intent/", "labels/", "lock/", "reality/", "replication_controllers/", "secrets/"} {
		wipe = append(wipe, check.Op{Verb: "delete-tree", Key: tree})
	}
	w.await("the keys to be deleted", testrig.Deadline, func() error { return w.apply(wipe...) })
	for _, key := range names {
		w.await("the import of "+key, testrig.Deadline, func() error {
			return w.apply(check.Op{Verb: "set", Key: key, Value: export[key].Value, Flags: export[key].Flags})
		})
	}
}
