package plan_test

import (
	"cmp"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// oracle keeps its own account of pod "app", from what the operator asked for,
// what the hosts do and which keys are written. It never sees a plan, a status or
// a set's state. rules_test.go has what it holds the farm to.
//
// A farm's view may trail. So the oracle is sure of a host only if nothing has
// happened to it since the farm last caught up, and otherwise gives the farm the
// benefit of the doubt.
type oracle struct {
	w    *world
	pods map[types.NodeName]*account
	sets map[types.SetRef]*setTruth
}

// account is what the oracle knows of one host.
type account struct {
	*host
	labels, intent string
	owner          types.SetRef
	// before is the last intent that a farm wrote.
	before             string
	cordoned, draining bool

	unsure bool
	// These are the earliest times that a farm could believe.
	servingSince, deadSince, unwantedSince time.Time
}

func (a *account) serving() bool { return a.healthy && (a.intent == a.runs || a.intent == "") }

// surelyServing reports whether the farm has no excuse for thinking otherwise.
func (a *account) surelyServing() bool { return a.serving() && !a.unsure }

// setTruth is what the oracle knows of one set.
type setTruth struct {
	// wish is nil if the set has no spec.
	wish *wish
	// takenDown are the pods that served until an update, and have not been
	// available since. starting have never been.
	takenDown, starting types.NodeSet
	versions            map[string]*release
	// goingBack is set from when the operator asks for a proven version until the
	// first update to it. rolledBack is set once the farm has gone back by itself.
	goingBack, rolledBack bool
	// lost is set once the operator has spoilt the stored state.
	lost, mayReset bool

	removals []time.Time
	// approvals and lowered are the removals that the operator has allowed.
	approvals, lowered, replicas int
	mostPods                     int
}

// release is what has become of one version.
type release struct {
	// canaries got it from the farm while it had yet to pass its canary.
	canaries, servedOn types.NodeSet
	passed             bool
}

func (l *setTruth) release(version string) *release {
	if l.versions[version] == nil {
		l.versions[version] = &release{canaries: types.NodeSet{}, servedOn: types.NodeSet{}}
	}
	return l.versions[version]
}

func (l *setTruth) proven(version string) bool { return len(l.release(version).servedOn) > 0 }

func newOracle(w *world) *oracle {
	o := &oracle{w: w, pods: map[types.NodeName]*account{}, sets: map[types.SetRef]*setTruth{}}
	for _, ref := range simulatedSets {
		o.sets[ref] = &setTruth{takenDown: types.NodeSet{}, starting: types.NodeSet{}, versions: map[string]*release{}}
	}
	return o
}

func (o *oracle) wish(ref types.SetRef) (wish, bool) {
	if w := o.wishOf(ref); w != nil {
		return *w, true
	}
	return wish{}, false
}

func (o *oracle) wishOf(ref types.SetRef) *wish {
	if l := o.sets[ref]; l != nil {
		return l.wish
	}
	return nil
}

func (o *oracle) intent(node types.NodeName) string { return o.pods[node].intent }

// wished notes a new spec, or with nil the deletion of one.
func (o *oracle) wished(ref types.SetRef, w *wish) {
	o.review()
	l := o.sets[ref]
	if w != nil {
		if l.wish == nil || l.wish.version != w.version {
			l.goingBack, l.rolledBack = l.proven(w.version), false
		}
		l.lowered, l.replicas = l.lowered+max(0, l.replicas-w.replicas), w.replicas
		l.release(w.version)
	}
	l.wish = w
	o.review()
}

func (o *oracle) approved(ref types.SetRef, n int) { o.sets[ref].approvals += n }

// promoted passes the versions asked for so far, and no later one.
func (o *oracle) promoted(ref types.SetRef) {
	for _, r := range o.sets[ref].versions {
		r.passed = true
	}
}

func (o *oracle) changed(key string, byFarm bool) {
	for _, ref := range simulatedSets {
		if byFarm && key == keys.State(ref) {
			o.stateWritten(ref, o.w.store[key].Exists())
		}
	}
	for segment := range strings.SplitSeq(key, "/") {
		if h := o.w.hosts[types.NodeName(segment)]; h != nil {
			o.read(h, byFarm)
		}
	}
}

// stateWritten forgets the past of a set that is gone, or has been reset.
func (o *oracle) stateWritten(ref types.SetRef, exists bool) {
	l := o.sets[ref]
	if exists && l.lost && !l.mayReset && o.count(func(a *account) bool { return a.owner == ref }) > 0 {
		o.broke("state", "%s has started afresh by itself", ref)
	}
	if !exists || l.lost {
		l.lost, l.mayReset, l.removals, l.takenDown, l.starting = false, false, nil, types.NodeSet{}, types.NodeSet{}
		for _, r := range l.versions {
			clear(r.canaries)
		}
	}
}

func (o *oracle) read(h *host, byFarm bool) {
	a, store := o.pods[h.name], o.w.store
	if a == nil {
		a = &account{host: h}
		o.pods[h.name] = a
	}
	if !byFarm {
		o.credit(a)
	}
	intent := versionOf(string(store[keys.Intents.Pod(h.name, "app")].Value))
	if byFarm && intent != a.intent {
		a.before, a.servingSince = intent, time.Time{}
	}
	a.labels, a.intent, a.owner = string(store[keys.NodeLabels.Node(h.name)].Value), intent, o.w.owner(h.name)
	a.cordoned, a.draining = store[keys.Taint(h.name, keys.Cordoned)].Exists(), store[keys.Taint(h.name, keys.Draining)].Exists()
	a.unsure = a.unsure || !byFarm
	o.credit(a)
}

func (o *oracle) caughtUp() {
	o.review()
	for _, a := range o.pods {
		a.unsure = false
		if !a.serving() {
			a.servingSince = time.Time{}
		}
		if !a.dead && (a.runner == agent || a.healthy) {
			a.deadSince = time.Time{}
		}
		if o.wishOf(a.owner).selects(a.labels) {
			a.unwantedSince = time.Time{}
		}
	}
	o.checkMended()
}

// review gives the farm credit for all that time has brought.
func (o *oracle) review() {
	for _, a := range o.pods {
		o.credit(a)
	}
	for ref, l := range o.sets {
		l.mostPods = max(l.mostPods, o.count(func(a *account) bool { return a.owner == ref }))
		if l.wish == nil {
			continue
		}
		r := l.release(l.wish.version)
		everywhere := len(r.servedOn) > 0 && o.count(func(a *account) bool {
			return a.owner == ref && a.surelyServing() && !a.cordoned && l.wish.selects(a.labels) && a.intent != l.wish.version
		}) == 0
		r.passed = r.passed || everywhere || l.wish.canary > 0 && !l.wish.manual && len(r.servedOn) >= l.wish.canary
	}
}

// credit runs a host's timers, and strikes it from each list that it has left.
func (o *oracle) credit(a *account) {
	start := func(since *time.Time, so bool) {
		if so && since.IsZero() {
			*since = o.w.now
		}
	}
	start(&a.servingSince, a.serving() || a.unsure)
	start(&a.deadSince, a.dead)
	start(&a.unwantedSince, !o.wishOf(a.owner).selects(a.labels))
	for ref, l := range o.sets {
		owned := a.owner == ref
		available := owned && l.wish != nil && !a.servingSince.IsZero() && o.w.now.Sub(a.servingSince) >= l.wish.minReady
		if version := cmp.Or(a.intent, a.runs); available && version != "" {
			l.release(version).servedOn.Add(a.name)
		}
		// A pod that has only lost its owner label is still the set's doing.
		writtenOff := !owned && (a.owner.ID != "" || a.intent == "") || a.cordoned || l.wish == nil || a.labels != unreadable && !l.wish.selects(a.labels)
		if available || writtenOff || l.goingBack && !a.surelyServing() {
			delete(l.takenDown, a.name)
			delete(l.starting, a.name)
		}
		for version, r := range l.versions {
			if writtenOff || a.intent != version && a.intent != "" {
				delete(r.canaries, a.name)
			}
		}
	}
}

func (o *oracle) count(test func(*account) bool) (n int) {
	for _, a := range o.pods {
		if test(a) {
			n++
		}
	}
	return n
}
