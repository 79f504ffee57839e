package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// TestRandomWaves is TestRandomHistories for one set that rolls out by zone.
func TestRandomWaves(t *testing.T) {
	t.Parallel()
	for n := range *histories / 2 {
		seed := uint64(*firstHistory + n)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newZones(t, seed).play() })
	}
}

// zonedWish is what the operator asks of that set. With chosen, the canary must be
// one of the nodes with tier=test.
type zonedWish struct {
	version                          string
	order                            []string
	budget                           amount
	bake                             time.Duration
	canary, chosen, rollback, paused bool
}

func (w zonedWish) spec() string {
	canary := ""
	if w.canary {
		canary = ", canary: 1"
	}
	if w.canary && w.chosen {
		canary += ", canary_selector: tier=test"
	}
	return fmt.Sprintf("node_selector: role=web\ntimeout: 90s\nmanifest: %s\n"+
		"rollout: {by: az, order: [%s], bake: %s, max_unavailable: %s, paused: %t, auto_rollback: %t, progress_deadline: 2m%s}\n",
		manifest(w.version), strings.Join(w.order, ", "), w.bake, w.budget, w.paused, w.rollback, canary)
}

// zones plays the operator, and is its own oracle. No version is asked for twice.
type zones struct {
	*simulation
	wish     zonedWish
	releases int
	az       map[types.NodeName]string
	// takenDown served until an update, and have not served for min_ready since.
	takenDown    types.NodeSet
	servingSince map[types.NodeName]time.Time
	latest       zonedRelease
}

// zonedRelease is what has become of the version that is asked for.
type zonedRelease struct {
	// begun are the zones whose turn may have come, and left those that have had one.
	begun, left map[string]bool
	// zone is the last in which a serving pod was updated, after the canary, or noZone.
	zone string
	// zoneDone and canaryDone are the earliest times at which a bake could have begun.
	zoneDone   map[string]time.Time
	canaryDone time.Time
	// proven have served the version for min_ready, and have not failed since.
	proven types.NodeSet
	// promoted is set once the operator has had a say, and back once the farm has gone back.
	promoted, back, canaryPassed bool
}

const noZone = "none"

func newZones(t *testing.T, seed uint64) *zones {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 3))}
	s.world = newWorld(narrator{t, s})
	z := &zones{simulation: s, az: map[types.NodeName]string{}, takenDown: types.NodeSet{}, servingSince: map[types.NodeName]time.Time{}}
	s.nodes = s.addHosts(pick(s, 5, 9, 9, 30), agent)
	s.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) {
		s.note("  %s %s in %q", step.Action, step.Node, z.az[step.Node])
	}
	for _, name := range s.nodes {
		z.move(name)
	}
	z.wish = zonedWish{
		order: pick(s, nil, []string{"c"}, []string{"b", "c", "a"}), budget: pick(s, amount{n: 1}, amount{n: 3}, amount{n: 50, percent: true}, amount{n: 100, percent: true}),
		bake: pick(s, 0, time.Minute, 3*time.Minute), canary: s.chance(2), chosen: s.chance(2), rollback: s.chance(2),
	}
	if s.chance(4) {
		s.fault = func() fault { return pick(s, noFault, noFault, noFault, noFault, noFault, requestLost, replyLost) }
	}
	s.witness = z
	return z
}

func isTestTier(node types.NodeName) bool { return node == "n02" || node == "n05" }

func (z *zones) move(node types.NodeName) {
	z.az[node] = pick(z.simulation, "a", "a", "b", "b", "c", "c", "")
	labels := "role=web"
	if z.az[node] != "" {
		labels += ",az=" + z.az[node]
	}
	if isTestTier(node) {
		labels += ",tier=test"
	}
	z.note("label %s %s", node, labels)
	z.label(labels, node)
}

func (z *zones) release(kind string) {
	z.releases++
	z.wish.version = fmt.Sprint(kind, z.releases)
	z.latest = zonedRelease{begun: map[string]bool{}, left: map[string]bool{}, zone: noZone, zoneDone: map[string]time.Time{}, proven: types.NodeSet{}}
	z.write()
}

func (z *zones) write() {
	z.note("%+v", z.wish)
	z.put(keys.Spec(logs), z.wish.spec())
}

func (z *zones) promote() {
	z.note("promote")
	z.latest.promoted = true
	z.put(keys.Approval(logs), plan.Promote)
}

func (z *zones) disturb() {
	s := z.simulation
	h := s.hosts[pick(s, s.nodes...)]
	switch what := pick(s, "wait", "wait", "wait", "wait", "wait", "wait", "wait", "release", "move", "move", "pause", "blip", "die", "boot", "fail over", "fail over"); {
	case what == "release" || z.status(logs).State == status.Converged:
		z.release(pick(s, "v", "v", "v", "v", "v", "bad", "fatal"))
	case what == "wait":
	case what == "move":
		z.move(h.name)
	case what == "pause":
		z.wish.paused = !z.wish.paused && s.chance(3)
		z.write()
	case what == "blip" || what == "die" && !s.chance(3):
		s.disturbHost("flap", h)
		z.step(time.Second)
		s.disturbHost("flap", h)
	case what == "fail over":
		s.disturbFarm(what)
	case what == "boot":
		for _, name := range s.nodes {
			if s.hosts[name].dead {
				s.disturbHost(what, s.hosts[name])
			}
		}
	default:
		s.disturbHost(what, h)
	}
}

func (z *zones) play() {
	z.release("v")
	z.promote()
	z.run(time.Minute)
	for i := range 30 {
		z.disturb()
		for range pick(z.simulation, 1, 2, 4) {
			z.step(pick(z.simulation, time.Second, 11*time.Second, 11*time.Second, 35*time.Second))
		}
		z.wantNoSetOverslept()
		if i%5 == 2 {
			z.wantPreviewsToAgree()
		}
	}
	z.fault, z.wish.paused, z.wish.rollback = nil, false, false
	for _, h := range z.hosts {
		h.immune = true
	}
	for _, name := range z.nodes {
		z.hosts[name].boot()
	}
	z.release("v")
	for range len(z.nodes) + 30 {
		z.step(time.Minute)
	}
	z.wantAt(z.wish.version, z.nodes...)
	z.wantState(logs, status.Converged)
	z.wantOpen()
}

func (z *zones) intent(h *host) string {
	return versionOf(string(z.store[keys.Intents.Pod(h.name, "app")].Value))
}

func (z *zones) serves(h *host) bool { return h.healthy && z.intent(h) == h.runs }

// saidSteady reports whether the host has shown itself alive after min_ready.
func (h *host) saidSteady() bool { return strings.HasSuffix(h.told["app"], " 10") }

func (z *zones) changed(string, bool) {}

func (z *zones) caughtUp() { z.review() }

func (z *zones) baked(since time.Time) bool {
	return z.wish.bake == 0 || z.latest.promoted || !since.IsZero() && z.now.Sub(since) >= z.wish.bake
}

func (z *zones) review() {
	r := &z.latest
	for name, h := range z.hosts {
		switch since, was := z.servingSince[name]; {
		case !z.serves(h):
			delete(z.servingSince, name)
			if r.proven.Has(name) {
				maps.DeleteFunc(r.zoneDone, func(_ string, since time.Time) bool { return !z.baked(since) })
			}
			if r.proven.Has(name) && !z.baked(r.canaryDone) {
				r.canaryDone = time.Time{}
			}
			delete(r.proven, name)
		case !was:
			z.servingSince[name] = z.now
		case z.now.Sub(since) >= 10*time.Second:
			delete(z.takenDown, name)
			if h.runs == z.wish.version && h.saidSteady() {
				r.proven.Add(name)
			}
		}
	}
	if r.canaryDone.IsZero() && len(r.proven) > 0 {
		r.canaryDone = z.now
	}
	for zone, begun := range r.begun {
		if begun && r.zoneDone[zone].IsZero() && len(z.takenDown) == 0 && !z.anyBehind(func(az string) bool { return az == zone }) {
			r.zoneDone[zone] = z.now
		}
	}
	// A release that has reached every live node is good, and the stragglers start afresh.
	if len(z.takenDown) == 0 && !z.anyBehind(func(string) bool { return true }) {
		r.zone, r.canaryPassed = noZone, true
	}
}

func (z *zones) anyBehind(in func(az string) bool) bool {
	return slices.ContainsFunc(z.nodes, func(name types.NodeName) bool {
		h := z.hosts[name]
		return in(z.az[name]) && !h.dead && z.intent(h) != z.wish.version
	})
}

func (z *zones) before(a, b string) bool {
	all := slices.Concat(z.wish.order, []string{"a", "b", "c", ""})
	return slices.Index(all, a) < slices.Index(all, b)
}

func (z *zones) writing(_ types.SetRef, ops []kv.Op) {
	z.review()
	for _, name := range z.nodes {
		if h, op := z.hosts[name], written(ops, keys.Intents, name, "app"); op != nil && z.intent(h) != "" {
			z.judgeUpdate(h, versionOf(string(op.Value)))
		}
	}
}

func (z *zones) judgeUpdate(h *host, version string) {
	r, az := &z.latest, z.az[h.name]
	if version != z.wish.version && !r.back {
		// Going back does not wait for the pods that are broken when it begins.
		r.back = true
		for name := range z.takenDown {
			if !z.serves(z.hosts[name]) {
				delete(z.takenDown, name)
			}
		}
	}
	r.begun[az] = r.begun[az] || !z.anyBehind(func(other string) bool { return z.before(other, az) })
	if !z.serves(h) {
		return
	}
	z.judgeBudget(h)
	if !r.back && !z.judgeCanary(h) {
		z.judgeTurn(h)
	}
}

func (z *zones) judgeBudget(h *host) {
	az, up := z.az[h.name], 0
	for name, other := range z.hosts {
		if z.takenDown.Has(name) && z.az[name] != az {
			z.t.Fatalf("rule one wave: %s in %q is updated while %s in %q is not available", h.name, az, name, z.az[name])
		}
		if z.az[name] == az && !other.dead {
			up++
		}
	}
	z.takenDown.Add(h.name)
	delete(z.servingSince, h.name)
	if budget := z.wish.budget.of(up); len(z.takenDown) > budget {
		z.t.Fatalf("rule budget: %v are taken down; the budget of %q is %d", z.takenDown.Sorted(), az, budget)
	}
}

// judgeCanary reports whether the update is that of the canary.
func (z *zones) judgeCanary(h *host) bool {
	r := &z.latest
	if !z.wish.canary || r.canaryPassed || r.promoted {
		return false
	}
	allowed := func(name types.NodeName) bool { return !z.wish.chosen || isTestTier(name) }
	if !slices.ContainsFunc(z.nodes, func(name types.NodeName) bool { return allowed(name) && z.intent(z.hosts[name]) == z.wish.version }) {
		if !allowed(h.name) {
			z.t.Fatalf("rule canary_selector: %s is the canary", h.name)
		}
		return true
	}
	if !z.baked(r.canaryDone) {
		z.t.Fatalf("rule bake: %s is updated, and the canary has been available only since %s", h.name, r.canaryDone)
	}
	r.canaryPassed = true
	return false
}

func (z *zones) judgeTurn(h *host) {
	r, az := &z.latest, z.az[h.name]
	if !r.begun[az] {
		z.t.Fatalf("rule order: %s in %q is updated before an earlier zone", h.name, az)
	}
	if r.zone == az {
		return
	}
	if r.zone != noZone && !r.left[r.zone] && !z.baked(r.zoneDone[r.zone]) {
		z.t.Fatalf("rule bake: %s in %q is updated, and %q has been available only since %s", h.name, az, r.zone, r.zoneDone[r.zone])
	}
	for zone, begun := range r.begun {
		r.left[zone] = r.left[zone] || begun && zone != az
	}
	r.zone, r.begun = az, map[string]bool{az: true}
}
