//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// pastSession outlasts a session, which Consul ends after twice its TTL of 10 s.
const pastSession = 24 * time.Second

// fault is one kind of harm.
type fault struct {
	name string
	// strike returns once the harm is done, which may be before it heals.
	strike func(*world, blow)
}

// blow holds one fault's random choices.
type blow struct {
	farm, agent int
	onAgent     bool
	lasts       time.Duration
}

func newBlow(dice *rand.Rand) blow {
	return blow{dice.IntN(3), dice.IntN(len(nodes)), dice.IntN(3) == 0, time.Duration(300+dice.IntN(2500)) * time.Millisecond}
}

var quickFaults = []fault{
	{"SIGKILL of a farm", func(w *world, b blow) { w.crash(w.farms, b.farm, b.lasts) }},
	{"SIGKILL of an agent", func(w *world, b blow) { w.crash(w.agents, b.agent, b.lasts) }},
	{"SIGSTOP of a farm", func(w *world, b blow) { w.freeze(w.farms, b.farm, b.lasts) }},
	{"SIGSTOP of an agent", func(w *world, b blow) { w.freeze(w.agents, b.agent, b.lasts) }},
	{"destroyed session", func(w *world, b blow) { w.destroySession(w.victim(b).name) }},
	{"destroyed session, writes in flight", (*world).depose},
	{"loss of the Consul leader", (*world).killLeader},
	{"crash of a Consul client agent", clientFault((*testrig.ClientAgent).Kill)},
	{"proxy delays", proxyFault(testrig.Delay(700 * time.Millisecond))},
	{"proxy delivers late", proxyFault(testrig.LateTxn(2 * time.Second))},
	{"proxy cuts", proxyFault(testrig.Cut())},
	{"proxy answers 429", proxyFault(testrig.Status(http.StatusTooManyRequests))},
	{"proxy answers 500", proxyFault(testrig.Status(http.StatusInternalServerError))},
	{"proxy drops a commit's reply", proxyFault(testrig.DropTxnReply())},
	{"proxy empties lists", proxyFault(testrig.EmptyList())},
	{"proxy lowers indexes", proxyFault(testrig.LowerIndex())},
	{"pager hangs", pagerFault((*testrig.Pager).Hang)},
	{"pager throttles", pagerFault((*testrig.Pager).Throttle)},
	{"pager is down", pagerFault(func(p *testrig.Pager) { p.Fail(http.StatusServiceUnavailable) })},
}

var slowFaults = []fault{
	{"SIGSTOP of a farm past its session", func(w *world, b blow) { w.freeze(w.farms, b.farm, pastSession) }},
	{"SIGSTOP of an agent past its session", func(w *world, b blow) { w.freeze(w.agents, b.agent, pastSession) }},
	{"loss of quorum", func(w *world, _ blow) { w.loseQuorum(10 * time.Second) }},
	{"500 for everyone", (*world).refuseAll},
	{"snapshot restore", (*world).restore},
	{"export and import", (*world).reimport},
	{"terminated node", (*world).replaceSpot},
	{"restart of a Consul client agent", clientFault((*testrig.ClientAgent).Leave)},
	{"silent TLS connection of a farm", func(w *world, _ blow) { w.farms[overTLS].tls.Silence() }},
	{"silent TLS connection of an agent", func(w *world, _ blow) { w.agents[overTLS].tls.Silence() }},
}

var longOutage = fault{"loss of quorum for over a minute", (*world).outlastPatience}

// schedule deals the quick faults like cards, so that all come about as often,
// and puts each slow one among every 125.
func schedule(dice *rand.Rand, count int) []fault {
	slow := slices.Repeat(slowFaults, max(1, count/125))
	if count >= 200 {
		slow = append(slow, longOutage)
	}
	dice.Shuffle(len(slow), func(i, j int) { slow[i], slow[j] = slow[j], slow[i] })
	var faults []fault
	for len(faults) < count {
		for _, i := range dice.Perm(len(quickFaults)) {
			faults = append(faults, quickFaults[i])
		}
	}
	for i, f := range slow {
		faults = slices.Insert(faults, (i+1)*count/(len(slow)+1), f)
	}
	return faults[:count]
}

// during does harm, and heals it a while later. It takes over a lock that the caller holds.
func (w *world) during(busy *sync.Mutex, lasts time.Duration, harm, heal func()) {
	harm()
	w.faults.Go(func() {
		defer busy.Unlock()
		time.Sleep(lasts)
		heal()
	})
}

// idle locks the process of the first member, from a given one on, that no fault has.
func (w *world) idle(members []*member, from int) *member {
	for i := from; ; i++ {
		if m := members[i%len(members)]; m.procBusy.TryLock() {
			w.transcript.logf("  on %s", m.name)
			return m
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (w *world) crash(members []*member, from int, lasts time.Duration) {
	m := w.idle(members, from)
	w.during(&m.procBusy, lasts, func() { m.signal(syscall.SIGKILL); m.kill() }, m.start)
}

func (w *world) freeze(members []*member, from int, lasts time.Duration) {
	m := w.idle(members, from)
	w.during(&m.procBusy, lasts, func() { m.signal(syscall.SIGSTOP) }, func() { m.signal(syscall.SIGCONT) })
}

func (w *world) victim(b blow) *member {
	m := w.farms[b.farm]
	if b.onAgent {
		m = w.agents[b.agent]
	}
	w.transcript.logf("  on %s", m.name)
	return m
}

func (w *world) tamper(m *member, f testrig.Fault, lasts time.Duration) {
	m.proxyBusy.Lock()
	w.during(&m.proxyBusy, lasts, func() { m.proxy.Set(f) }, func() { m.proxy.Set(testrig.Pass()) })
}

func proxyFault(f testrig.Fault) func(*world, blow) {
	return func(w *world, b blow) { w.tamper(w.victim(b), f, b.lasts) }
}

func pagerFault(harm func(*testrig.Pager)) func(*world, blow) {
	return func(w *world, b blow) {
		w.pagerBusy.Lock()
		w.during(&w.pagerBusy, b.lasts, func() { harm(w.pager) }, w.pager.Recover)
	}
}

func (w *world) destroySession(name string) {
	w.await("the sessions of "+name+" to be destroyed", testrig.Deadline, func() error {
		sessions, _, err := w.consul.Client.Session().List(nil)
		for _, session := range sessions {
			if err == nil && strings.HasSuffix(session.Name, ":"+name) {
				_, err = w.consul.Client.Session().Destroy(session.ID, nil)
			}
		}
		return err
	})
}

// depose takes a farm's locks away while a write of its is on the way to Consul.
func (w *world) depose(b blow) {
	b.onAgent = false
	m := w.victim(b)
	w.tamper(m, testrig.LateTxn(1500*time.Millisecond), 2*time.Second)
	before := m.proxy.Stats().Faulted
	_ = poll(2*time.Second, func() error { // a farm that serves nothing writes nothing
		if m.proxy.Stats().Faulted == before {
			return fmt.Errorf("%s has not written", m.name)
		}
		return nil
	})
	w.destroySession(m.name)
}
