//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
)

// The sets that keep changing, and one that never does.
const (
	logs  check.Set = "daemon_sets/logs"
	rival check.Set = "daemon_sets/rival"
	stats check.Set = "daemon_sets/stats"
	queue check.Set = "replication_controllers/queue"
	calm  check.Set = "daemon_sets/calm"
)

// The sets whose trouble lasts from the first fault to the last.
const (
	broken check.Set = "daemon_sets/broken"
	held   check.Set = "daemon_sets/held"
	twinA  check.Set = "daemon_sets/twin-a"
	twinB  check.Set = "daemon_sets/twin-b"
	short  check.Set = "replication_controllers/short"
)

var lasting = []check.Alert{
	check.Alert("invalid_spec/" + broken), check.Alert("removals_held/" + held),
	check.Alert("contention/" + twinA + "/" + twinB), check.Alert("not_enough_nodes/" + short),
}

const (
	unguarded = 1000
	tempStem  = "daemon_sets/temp"
	secretKey = "secrets/key"
	// secretStem starts each value of the secret.
	secretStem = "hunter-"
)

// design is what stays the same in a set's spec.
type design struct {
	pod, selector               string
	maxRemovals, maxUnavailable int
	// varies is set if the manifest looks up the node's zone and the secret.
	varies bool
}

var designs = map[check.Set]design{
	logs:   {"logs", "role=web", 2, 1, false},
	rival:  {"logs", "gpu=yes", unguarded, 1, false},
	stats:  {"stats", "stats=yes", 2, 2, true},
	queue:  {"queue", "role=web", unguarded, 1, true},
	calm:   {"calm", "fleet=yes", unguarded, 3, false},
	broken: {"broken", "anchor=no", 0, 1, false},
	held:   {"held", "anchor=yes", 0, 1, false},
	twinA:  {"twin", "anchor=yes", unguarded, 1, false},
	twinB:  {"twin", "anchor=yes", unguarded, 1, false},
	short:  {"short", "anchor=yes", unguarded, 1, false},
}

// operator edits specs, labels and approvals. One goroutine uses it at a time.
type operator struct {
	*world
	dice *rand.Rand
	// builds numbers the manifests, so that none comes twice.
	builds int
	// editing is held for each edit, so that a fault can keep the operator out.
	editing sync.Mutex
	specs   map[check.Set]check.Spec
}

func newOperator(w *world, seed uint64) *operator {
	return &operator{world: w, dice: rand.New(rand.NewPCG(seed, 1)), specs: map[check.Set]check.Spec{}}
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

// manifest describes a process that notes its own start and stop in a file, with the
// content of another that it keeps in its home.
func manifest(pod string, build check.Build, notes string) string {
	say := func(verb string) string {
		return fmt.Sprintf(`echo %s $DSFARM_NODE/$POD_ID %d $$ $first \"$ZONE\" \"$SECRET\" >>"$0"`, verb, build.Number)
	}
	command := []string{"sh", "-c", fmt.Sprintf(`[ -s file ] || echo $$ >file; read first <file; echo $SECRET; trap '%s; exit' TERM; %s; sleep 86400 & wait`, say("stop"), say("start")), notes}
	status := ""
	if build.Bad {
		status = `,"status":{"command":["false"]}`
	}
	env, secrets := "{}", ""
	if designs[build.Set].varies {
		env = `{"ZONE":"${{ node.labels.az }}","SECRET":"${{ secrets.key }}"}`
		secrets = fmt.Sprintf(`,"secrets":{"key":{"consul":%q,"refresh":"1s"}}`, secretKey)
	}
	return fmt.Sprintf(`{"id":%q,"config":%s,"launchables":{"main":{"launchable_type":"exec","restart_timeout":"5s","command":%s,"env":%s}}%s%s}`,
		pod, encode(build), encode(command), env, secrets, status)
}

// override gives a set's nodes with a GPU a new manifest of their own.
func (o *operator) override(set check.Set, bad bool) check.Op {
	o.builds++
	spec := o.specs[set]
	spec.Overrides = []check.Override{{When: "gpu=yes", Manifest: manifest(designs[set].pod, check.Build{Set: set, Number: o.builds, Bad: bad}, o.transcript.beatsPath())}}
	o.specs[set] = spec
	return put(string(set), string(encode(spec)))
}

// rotate gives the secret a value that it has never had.
func (o *operator) rotate() check.Op {
	o.builds++
	return put(secretKey, fmt.Sprint(secretStem, o.builds))
}

// release gives a set a new manifest, and leaves it valid and enabled.
func (o *operator) release(set check.Set, bad bool) check.Op {
	o.builds++
	d, ok := designs[set]
	if !ok {
		d = design{strings.TrimPrefix(string(set), "daemon_sets/"), "stats=yes", unguarded, 2, false}
	}
	spec := check.Spec{
		Selector: d.selector, MaxRemovals: d.maxRemovals,
		Manifest: manifest(d.pod, check.Build{Set: set, Number: o.builds, Bad: bad}, o.transcript.beatsPath()),
		Rollout:  check.Rollout{MaxUnavailable: d.maxUnavailable, MinReady: "200ms", Deadline: "8s", AutoRollback: set == rival},
	}
	switch set {
	case calm:
		spec.Rollout.Deadline = "50s"
	case queue, short:
		spec.Replicas = new(2)
	}
	o.specs[set] = spec
	return put(string(set), string(encode(spec)))
}

// amend stores a set's last release with a change.
func (o *operator) amend(set check.Set, change func(*check.Spec)) check.Op {
	spec := o.specs[set]
	change(&spec)
	return put(string(set), string(encode(spec)))
}

func label(node, zone string, web, gpu, stats bool) check.Op {
	labels := "fleet=yes,az=" + zone
	for _, l := range []struct {
		text string
		on   bool
	}{{"role=web", web}, {"gpu=yes", gpu}, {"stats=yes", stats}, {"anchor=yes", node == nodes[0]}} {
		if l.on {
			labels += "," + l.text
		}
	}
	return put("labels/node/"+node, labels)
}

// healthy returns the edits that leave no cause for an alert.
func (o *operator) healthy() (ops []check.Op) {
	for _, node := range nodes {
		ops = append(ops, label(node, "a", node != nodes[4], false, true))
	}
	for _, set := range []check.Set{logs, rival, stats, queue, broken, held, twinA, twinB, short} {
		ops = append(ops, o.release(set, false))
	}
	// Overlap is a cause too, so each rival needs a pod id or nodes of its own.
	nowhere := func(s *check.Spec) { s.Selector = "anchor in (no),anchor notin (no)" }
	return append(ops, o.rotate(), o.amend(rival, nowhere), o.amend(twinB, nowhere), o.amend(short, func(s *check.Spec) { s.Replicas = new(1) }))
}

// troubled returns the edits that give cause for the lasting alerts.
func (o *operator) troubled() []check.Op {
	return []check.Op{
		put(string(broken), "["), o.amend(held, func(s *check.Spec) { s.Selector = "anchor=no" }),
		o.release(twinB, false), o.release(rival, false), o.amend(short, func(s *check.Spec) { s.Replicas = new(3) }),
	}
}

// edit makes one random change. If Consul is away, the change is lost.
func (o *operator) edit() {
	o.editing.Lock()
	defer o.editing.Unlock()
	what, ops := o.choose()
	if len(ops) > 0 {
		o.transcript.logf("operator: %s (error: %v)", what, o.apply(ops...))
	}
}

func (o *operator) choose() (string, []check.Op) {
	switch roll, d := o.dice.IntN(100), o.dice; {
	case roll < 30:
		op := label(pick(d, nodes...), pick(d, "a", "a", "b"), d.IntN(4) > 0, d.IntN(4) == 0, d.IntN(3) > 0)
		return fmt.Sprintf("%s is %s", op.Key, op.Value), []check.Op{op}
	case roll < 33:
		node := pick(d, nodes[1:]...)
		return "delete the labels of " + node, []check.Op{remove("labels/node/" + node)}
	case roll < 37:
		var ops []check.Op
		on := d.IntN(2) == 0
		for _, node := range nodes {
			ops = append(ops, label(node, "a", true, false, on))
		}
		return fmt.Sprint("relabel every node, with stats ", on), ops
	case roll < 55:
		set, bad := pick(d, logs, rival, stats, queue), d.IntN(4) == 0
		op := o.release(set, bad)
		return fmt.Sprintf("release build %d of %s, bad %t", o.builds, set, bad), []check.Op{op}
	case roll < 61:
		n := d.IntN(5)
		return fmt.Sprint("scale to ", n), []check.Op{o.amend(queue, func(s *check.Spec) { s.Replicas = &n })}
	case roll < 63:
		set := pick(d, stats, queue)
		return "disable " + string(set), []check.Op{o.amend(set, func(s *check.Spec) { s.Disabled = true })}
	case roll < 65:
		return "break " + string(stats), []check.Op{put(string(stats), "[")}
	case roll < 72:
		return o.cycleTemp()
	case roll < 76:
		set, bad := pick(d, stats, queue), d.IntN(4) == 0
		op := o.override(set, bad)
		return fmt.Sprintf("override %s with build %d, bad %t", set, o.builds, bad), []check.Op{op}
	case roll < 78:
		return "rotate the secret", []check.Op{o.rotate()}
	case roll < 80:
		o.deleteTerminated()
		return "", nil
	default:
		return "approve", o.approvals(1+d.IntN(2), held)
	}
}

// cycleTemp deletes the temporary set, or makes one under a new id.
func (o *operator) cycleTemp() (string, []check.Op) {
	store, _ := o.read(tempStem) // with Consul away, the edit fails too
	for _, set := range slices.Sorted(maps.Keys(store)) {
		return "delete " + set, []check.Op{remove(set), noteOp(check.Note{Set: check.Set(set), Deleted: true, At: time.Now()})}
	}
	set := check.Set(fmt.Sprint(tempStem, o.builds))
	return "create " + string(set), []check.Op{o.release(set, false)}
}

// approvals answers each hold but one set's, and accepts a store that went back.
func (o *operator) approvals(count int, except check.Set) (ops []check.Op) {
	store, _ := o.read("dsfarm/status/") // with Consul away, there is nothing to answer
	for _, name := range store.Under("dsfarm/status/") {
		if set := check.Set(name); set != except && store.State(set) == "held" {
			ops = append(ops, put("dsfarm/approvals/"+name, fmt.Sprint(count)), noteOp(check.Note{Set: set, Offered: count}))
		}
	}
	if alerts, _ := o.read("dsfarm/alerts/"); slices.Contains(alerts.Firing(), check.Rewound) {
		ops = append(ops, put("dsfarm/approvals/recover", "yes"))
	}
	return ops
}
