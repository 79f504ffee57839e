package plan_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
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

// TestRandomValues is TestRandomHistories for one set whose nodes differ, by an
// override, a label that is looked up, and a secret.
func TestRandomValues(t *testing.T) {
	t.Parallel()
	for n := range *histories / 2 {
		seed := uint64(*firstHistory + n)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newVariety(t, seed).play() })
	}
}

// variedWish is what the operator asks of that set. big is empty for no override.
type variedWish struct {
	version, big             string
	budget, canary           int
	manual, rollback, paused bool
}

func (w variedWish) spec() string {
	spec := fmt.Sprintf("node_selector: role=web\ntimeout: 90s\n"+
		"manifest: {id: app, config: {version: %s}, secrets: {key: {file: /key}}, files: {zone: '${{ node.labels.az }}'}}\n"+
		"rollout: {max_unavailable: %d, canary: %d, promote: %s, paused: %t, auto_rollback: %t, progress_deadline: 2m}\n",
		w.version, w.budget, w.canary, map[bool]string{true: "manual", false: "auto"}[w.manual && w.canary > 0], w.paused, w.rollback)
	if w.big != "" {
		spec += "overrides: [{when: size=big, manifest: {config: {version: " + w.big + "}}}]\n"
	}
	return spec
}

// variety plays the operator, and is its own oracle. No version is asked for twice, so
// a version tells a release.
type variety struct {
	*simulation
	wish     variedWish
	releases int
	size, az map[types.NodeName]string
	// takenDown served until an update, and have not served for min_ready since.
	takenDown    types.NodeSet
	servingSince map[types.NodeName]time.Time
	// given holds the healthy nodes that were given each version until it passed.
	given    map[string]types.NodeSet
	passed   map[string]bool
	servedOn map[string]types.NodeSet
	// sharesCanary holds the versions that were asked for beside another which had yet
	// to reach all its nodes. A revision has one canary, and either version may be it.
	sharesCanary map[string]bool
	// unproven have not served since they were given another version.
	unproven types.NodeSet
	// calm is set from when all is well until anything but the secret changes.
	calm, secretTried bool
}

func newVariety(t *testing.T, seed uint64) *variety {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 2))}
	s.world = newWorld(narrator{t, s})
	v := &variety{
		simulation: s, size: map[types.NodeName]string{}, az: map[types.NodeName]string{}, takenDown: types.NodeSet{},
		sharesCanary: map[string]bool{}, unproven: types.NodeSet{},
		servingSince: map[types.NodeName]time.Time{}, given: map[string]types.NodeSet{}, passed: map[string]bool{}, servedOn: map[string]types.NodeSet{},
	}
	s.witness, s.secret, s.nodes = v, "first", s.addHosts(pick(s, 6, 6, 6, 26), agent)
	s.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) {
		s.note("  %s %s: %s", step.Action, step.Node, step.Why)
	}
	for _, name := range s.nodes {
		s.hosts[name].record.Features = []types.Feature{"pod/files", "pod/lookups", "pod/secrets"}
		s.hosts[name].boot()
		v.relabel(name, pick(s, "big", "small", "small"), "a")
	}
	v.wish = variedWish{budget: pick(s, 1, 2, 3), canary: pick(s, 0, 1, 1, 2), manual: s.chance(3), rollback: s.chance(2)}
	if s.chance(4) {
		s.fault = func() fault { return pick(s, noFault, noFault, noFault, noFault, noFault, requestLost, replyLost) }
	}
	return v
}

func (v *variety) relabel(node types.NodeName, size, az string) {
	v.size[node], v.az[node] = size, az
	labels := "role=web,size=" + size
	if az != "" {
		labels += ",az=" + az
	}
	v.note("label %s %s", node, labels)
	v.label(labels, node)
}

func (v *variety) newVersion(kinds ...string) string {
	v.releases++
	return fmt.Sprint(pick(v.simulation, kinds...), v.releases)
}

func (v *variety) edit(change func(*variedWish)) {
	was := v.wish
	unfinished := len(v.unproven) > 0 || slices.ContainsFunc(v.nodes, func(name types.NodeName) bool { return v.hosts[name].runs != v.asked(name) })
	change(&v.wish)
	if unfinished && v.wish.big != "" && (was.version != v.wish.version || was.big != v.wish.big) {
		v.sharesCanary[v.wish.version], v.sharesCanary[v.wish.big] = true, true
	}
	v.note("%+v", v.wish)
	v.put(keys.Spec(logs), v.wish.spec())
}

func (v *variety) promote() {
	v.note("promote")
	v.passed[v.wish.version], v.passed[v.wish.big] = true, true
	v.put(keys.Approval(logs), plan.Promote)
}

func (v *variety) disturb() {
	s := v.simulation
	h, what := s.hosts[pick(s, s.nodes...)], pick(s, "wait", "wait", "wait", "wait", "secret", "secret", "release", "override", "override",
		"az", "az", "size", "pause", "promote", "die", "boot", "boot", "tamper", "fail over")
	v.calm = v.calm && (what == "wait" || what == "fail over")
	switch what {
	case "wait":
	case "secret":
		s.secret = pick(s, "one", "two", "two", "bad", "fatal")
		v.calm, v.secretTried = v.status(logs).State == status.Converged && len(v.takenDown) == 0 && v.allServe(), false
		s.note("the secret is %s", s.secret)
	case "release":
		v.edit(func(w *variedWish) { w.version = v.newVersion("v", "v", "v", "bad") })
	case "override":
		v.edit(func(w *variedWish) {
			if w.big = v.newVersion("v", "v", "v", "bad"); s.chance(6) {
				w.big = ""
			}
		})
	case "az":
		v.relabel(h.name, v.size[h.name], pick(s, "a", "b", "b", "bad", ""))
	case "size":
		v.relabel(h.name, pick(s, "big", "small"), v.az[h.name])
	case "pause":
		v.edit(func(w *variedWish) { w.paused = !w.paused && s.chance(2) })
	case "promote":
		v.promote()
	case "tamper":
		s.note("delete the intent of %s", h.name)
		s.del(keys.Intents.Pod(h.name, "app"))
	case "fail over":
		s.disturbFarm(what)
	default:
		s.disturbHost(what, h)
	}
}

func (v *variety) allServe() bool {
	for _, h := range v.hosts {
		if !v.serves(h) || h.asks != "" {
			return false
		}
	}
	return true
}

func (v *variety) play() {
	v.edit(func(w *variedWish) { w.version = v.newVersion("v") })
	v.promote()
	v.run(2 * time.Minute)
	for i := range 30 {
		v.disturb()
		for range pick(v.simulation, 1, 1, 2, 6) {
			v.step(pick(v.simulation, time.Second, 11*time.Second, 11*time.Second, 70*time.Second))
		}
		v.wantNoSetOverslept()
		if i%5 == 2 {
			v.wantPreviewsToAgree()
		}
	}
	v.fault, v.secret, v.calm = nil, "last", false
	v.edit(func(w *variedWish) {
		w.version, w.big, w.paused, w.rollback = v.newVersion("v"), v.newVersion("v"), false, false
	})
	for _, name := range v.nodes {
		v.relabel(name, v.size[name], "c")
		v.hosts[name].immune = true
		v.hosts[name].boot()
	}
	for range 2*len(v.nodes) + 4 {
		if v.step(time.Minute); v.status(logs).Canary {
			v.promote()
		}
	}
	v.wantState(logs, status.Converged)
	v.wantOpen()
	for _, h := range v.hosts {
		if h.runs != v.asked(h.name) || h.secret != "last" || azIn(h.text) != "c" {
			v.t.Fatalf("%s runs version %s in the zone %q with the secret %q", h.name, h.runs, azIn(h.text), h.secret)
		}
	}
}

func (v *variety) asked(node types.NodeName) string {
	if v.size[node] == "big" && v.wish.big != "" {
		return v.wish.big
	}
	return v.wish.version
}

var azValue = regexp.MustCompile(`"az":"(\w*)"`)

func azIn(intent string) string {
	if found := azValue.FindStringSubmatch(intent); found != nil {
		return found[1]
	}
	return ""
}

func (v *variety) intent(h *host) string {
	return string(v.store[keys.Intents.Pod(h.name, "app")].Value)
}

func (v *variety) serves(h *host) bool {
	return h.healthy && (v.intent(h) == h.text || v.intent(h) == "")
}

func (v *variety) changed(string, bool) {}

func (v *variety) caughtUp() { v.review() }

func (v *variety) review() {
	for name, h := range v.hosts {
		switch since, was := v.servingSince[name]; {
		case !v.serves(h):
			delete(v.servingSince, name)
		case !was:
			v.servingSince[name] = v.now
		case v.now.Sub(since) >= 10*time.Second:
			delete(v.takenDown, name)
			delete(v.unproven, name)
			v.secretTried = v.secretTried || h.secret == v.secret
			if v.servedOn[h.runs] == nil {
				v.servedOn[h.runs] = types.NodeSet{}
			}
			v.servedOn[h.runs].Add(name)
		}
	}
	// A canary has passed once enough nodes have served the release, or all that it is for.
	tried, untried := 0, 0
	for name, h := range v.hosts {
		if version := v.asked(name); v.servedOn[version].Has(name) && version != "v1" && (!v.passed[version] || len(v.given[version]) <= v.wish.canary) {
			tried++
		} else if !v.passed[version] && !h.dead {
			untried++
		}
	}
	if tried > 0 && untried == 0 || !v.wish.manual && tried >= v.wish.canary {
		v.passed[v.wish.version], v.passed[v.wish.big] = true, true
	}
}

func (v *variety) writing(_ types.SetRef, ops []kv.Op) {
	v.review()
	for _, name := range v.nodes {
		h, op := v.hosts[name], written(ops, keys.Intents, name, "app")
		switch {
		case op == nil:
		case op.Value == nil:
			v.t.Fatalf("rule cause: the pod on %s is removed", name)
		case v.intent(h) == "" && (h.text == string(op.Value) || !h.healthy):
		default:
			v.judgeUpdate(h, string(op.Value))
		}
	}
}

func (v *variety) judgeUpdate(h *host, intent string) {
	version, goesBack := versionOf(intent), versionOf(intent) != v.asked(h.name)
	moves := version != versionOf(v.intent(h))
	// Going back does not wait for the pods that are broken when it begins, unless values alone broke them.
	for name := range v.takenDown {
		if b := v.hosts[name]; (goesBack || v.passed[version]) && (moves || goesBack && v.unproven.Has(name)) && !v.serves(b) && v.intent(b) != intent {
			delete(v.takenDown, name)
		}
	}
	if moves {
		v.unproven.Add(h.name)
	}
	switch {
	case v.wish.paused && h.text != "":
		v.t.Fatalf("rule pause: %s is updated", h.name)
	case v.az[h.name] == "" || azIn(intent) != v.az[h.name]:
		v.t.Fatalf("rule values: %s is in the zone %q, and is given %q", h.name, v.az[h.name], azIn(intent))
	case goesBack && (!v.wish.rollback || strings.HasPrefix(version, "bad") && v.given[version] != nil && v.size[h.name] != "big"):
		v.t.Fatalf("rule revision: %s is given version %s", h.name, version)
	case !v.serves(h) || h.text == "":
		return
	case version == h.runs && azIn(intent) == azIn(h.text) && h.asks == "":
		v.t.Fatalf("rule cause: %s is restarted, and nothing has changed for it", h.name)
	}
	v.takenDown.Add(h.name)
	delete(v.servingSince, h.name)
	if len(v.takenDown) > v.wish.budget {
		v.t.Fatalf("rule budget: %v are taken down; the budget is %d", v.takenDown.Sorted(), v.wish.budget)
	}
	if v.calm && !v.secretTried && v.wish.canary > 0 && len(v.takenDown) > v.wish.canary {
		v.t.Fatalf("rule values canary: %v are given an untried secret", v.takenDown.Sorted())
	}
	if !moves {
		return
	}
	if v.given[version] == nil {
		v.given[version] = types.NodeSet{}
	}
	v.given[version].Add(h.name)
	holders := 0
	for name := range v.given[version] {
		if versionOf(v.intent(v.hosts[name])) == version || name == h.name {
			holders++
		}
	}
	if !goesBack && !v.passed[version] && !v.sharesCanary[version] && v.wish.canary > 0 && holders > v.wish.canary {
		v.t.Fatalf("rule canary: version %s is given to %v", version, v.given[version].Sorted())
	}
}
