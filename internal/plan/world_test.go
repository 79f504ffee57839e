package plan_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// world is a store of keys, some hosts, a farm and a clock that tests advance.
type world struct {
	farm
	t     testing.TB
	now   time.Time
	index kv.Index
	store map[string]kv.Entry
	hosts map[types.NodeName]*host
	// secret is the value that hosts read for a manifest that has secrets.
	secret string
	// writes counts the keys that have changed, apart from the sets' own records.
	writes int
	// witness, if set, sees all that happens.
	witness witness
}

// witness is told of events as Consul and the hosts have them.
type witness interface {
	// writing comes just before a set's transaction commits.
	writing(ref types.SetRef, ops []kv.Op)
	// changed comes after any key has changed.
	changed(key string, byFarm bool)
	// caughtUp comes when the farm has seen everything, and has nothing to do.
	caughtUp()
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), store: map[string]kv.Entry{}, hosts: map[types.NodeName]*host{}}
	w.farm = farm{state: fleet.New(), sets: children{}, unseen: map[string]bool{}, pages: map[string]int{}, maxWrites: 1 << 20}
	return w
}

func ds(id string) types.SetRef { return types.SetRef{Kind: types.DaemonSet, ID: types.SetID(id)} }

func rc(id string) types.SetRef {
	return types.SetRef{Kind: types.ReplicationController, ID: types.SetID(id)}
}

// refused returns the keys that are not as some operations expect them.
func (w *world) refused(ops []kv.Op) (stale []string) {
	for _, op := range ops {
		old := w.store[op.Key]
		conditional := op.IsCheck() || op.Verb == kv.CAS || op.Verb == kv.DeleteCAS && old.Exists()
		if conditional && old.ModifyIndex != op.Index {
			stale = append(stale, op.Key)
		}
	}
	return stale
}

// apply commits operations as one transaction, and returns what changed.
func (w *world) apply(ops []kv.Op, byFarm bool) (changes []kv.Write) {
	w.index++
	for _, op := range ops {
		switch old := w.store[op.Key]; {
		case op.IsCheck():
		case op.Verb == kv.DeleteTree:
			for _, entry := range w.list(op.Key) {
				changes = append(changes, kv.Write{Entry: kv.Entry{Key: entry.Key}})
				delete(w.store, entry.Key) // a later operation may write it again
			}
		case op.Verb == kv.Delete || op.Verb == kv.DeleteCAS:
			if old.Exists() {
				changes = append(changes, kv.Write{Entry: kv.Entry{Key: op.Key}})
			}
		case old.Exists() && string(old.Value) == string(op.Value):
			if op.Verb == kv.CAS {
				w.t.Fatalf("a check-and-set of %s changes nothing, and would get a false index", op.Key)
			}
		default:
			entry := kv.Entry{Key: op.Key, Value: op.Value, Flags: op.Flags, Session: op.Session, CreateIndex: old.CreateIndex, ModifyIndex: w.index}
			if !old.Exists() {
				entry.CreateIndex = w.index
			}
			changes = append(changes, kv.Write{Entry: entry})
		}
	}
	for _, change := range changes {
		delete(w.store, change.Key)
		if change.Exists() {
			w.store[change.Key] = change.Entry
		}
		if node, pod, ok := keys.Intents.Pair(change.Key); ok && keys.Intents.Holds(change.Key) && w.hosts[types.NodeName(node)] != nil {
			w.hosts[types.NodeName(node)].hearOf(types.PodID(pod))
		}
		if !keys.Revisions.Holds(change.Key) && !keys.Statuses.Holds(change.Key) {
			w.writes++
		}
		w.unseen[change.Key] = true
	}
	for _, change := range changes {
		if w.witness != nil {
			w.witness.changed(change.Key, byFarm)
		}
	}
	if !w.stale {
		w.catchUp("")
	}
	return changes
}

func (w *world) list(prefix string) (entries []kv.Entry) {
	for key, entry := range w.store {
		if strings.HasPrefix(key, prefix) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (w *world) commit(ops ...kv.Op) { w.apply(ops, false) }

func (w *world) put(key, value string) { w.commit(kv.Op{Verb: kv.Set, Key: key, Value: []byte(value)}) }

func (w *world) del(keys ...string) {
	var ops []kv.Op
	for _, key := range keys {
		ops = append(ops, kv.Op{Verb: kv.Delete, Key: key})
	}
	w.commit(ops...)
}

func (w *world) label(labels string, nodes ...types.NodeName) {
	var ops []kv.Op
	for _, node := range nodes {
		ops = append(ops, kv.Op{Verb: kv.Set, Key: keys.NodeLabels.Node(node), Value: []byte(labels)})
	}
	w.commit(ops...)
}

// manifest is that of pod "app". Hosts act on the version: see host.start.
func manifest(version string) string {
	if claimsPort(version) {
		return "{id: app, ports: [80], config: {version: " + version + "}}"
	}
	return "{id: app, config: {version: " + version + "}}"
}

func claimsPort(version string) bool { return strings.HasPrefix(version, "port") }

// deploy writes a spec of pod "app" for role=web, with more lines if given.
func (w *world) deploy(ref types.SetRef, version string, lines ...string) {
	w.put(keys.Spec(ref), "node_selector: role=web\nmanifest: "+manifest(version)+"\n"+strings.Join(lines, "\n"))
}

// owner reads who owns pod "app" on a node.
func (w *world) owner(node types.NodeName) types.SetRef {
	return ownerIn(w.store[keys.PodLabels.Pod(node, "app")].Value)
}

func ownerIn(podLabels []byte) types.SetRef {
	var labels struct {
		DaemonSet  string `json:"daemon_set_id"`
		Controller string `json:"replication_controller_id"`
	}
	switch {
	case podLabels == nil || json.Unmarshal(podLabels, &labels) != nil:
	case labels.DaemonSet != "":
		return ds(labels.DaemonSet)
	case labels.Controller != "":
		return rc(labels.Controller)
	}
	return types.SetRef{}
}

// tick is the step of the clock in run.
const tick = 5 * time.Second

// run lets farm, hosts and clock go on for a time.
func (w *world) run(d time.Duration) {
	w.t.Helper()
	for end := w.now.Add(d); w.now.Before(end); {
		w.step(tick)
	}
}

func (w *world) step(d time.Duration) {
	w.t.Helper()
	w.settle()
	for _, name := range slices.Sorted(maps.Keys(w.hosts)) {
		w.hosts[name].run()
	}
	w.settle()
	w.now = w.now.Add(d)
	w.settle()
}
