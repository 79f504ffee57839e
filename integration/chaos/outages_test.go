//go:build chaos

package chaos

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func (w *world) leader() (leader int) {
	w.await("a Consul leader", testrig.Deadline, func() (err error) {
		leader, err = w.consul.Leader()
		return err
	})
	return leader
}

func (w *world) healConsul() {
	if err := w.consul.Heal(context.Background()); err != nil {
		w.t.Error(err)
	}
}

func (w *world) killLeader(b blow) {
	w.consulBusy.Lock()
	leader := w.leader()
	w.during(&w.consulBusy, b.lasts, func() { w.consul.Kill(leader) }, w.healConsul)
}

func (w *world) requests() (total int) {
	for _, m := range w.members() {
		total += m.proxy.Stats().Requests
	}
	return total
}

// endure waits out a failure of Consul. A client's first retries are quick by
// design, so the rate that must not rise is that of the second half.
func (w *world) endure(lasts time.Duration) {
	usual := float64(w.requests()-w.setupRequests) / time.Since(w.began).Seconds()
	time.Sleep(lasts / 2)
	before := w.requests()
	time.Sleep(lasts / 2)
	failing := float64(w.requests()-before) / (lasts / 2).Seconds()
	w.t.Logf("requests a second: %.0f in the run so far, %.0f while Consul fails for %s", usual, failing, lasts)
	if failing > usual {
		w.transcript.failf(check.Rate, "requests rose from %.0f to %.0f a second while Consul was failing", usual, failing)
	}
}

func (w *world) loseQuorum(lasts time.Duration) {
	w.consulBusy.Lock()
	defer w.consulBusy.Unlock()
	leader := w.leader()
	w.consul.Kill(leader)
	w.consul.Kill((leader + 1) % testrig.ClusterSize)
	w.endure(lasts)
	w.healConsul()
}

// refuseAll fails every request at once, which invites more retries than a
// Consul that hangs.
func (w *world) refuseAll(blow) {
	for _, m := range w.members() {
		m.proxyBusy.Lock()
		defer m.proxyBusy.Unlock()
	}
	for _, m := range w.members() {
		m.proxy.Set(testrig.Cut()) // ends the watches
		m.proxy.Set(testrig.Status(http.StatusInternalServerError))
		defer m.proxy.Set(testrig.Pass())
	}
	w.endure(12 * time.Second)
}

// outlastPatience lets no other fault overlap: consul_unreachable is not
// stored, so a farm that is killed cannot resolve it.
func (w *world) outlastPatience(blow) {
	w.faults.Wait()
	w.outages++
	w.loseQuorum(80 * time.Second)
	err := poll(2*time.Minute, func() error {
		if _, open := w.incidents(); slices.Contains(open, check.Unreachable) {
			return errors.New("it is still open")
		}
		return nil
	})
	if err != nil {
		w.transcript.failf(check.Paging, "%s, two minutes after the outage: %v", check.Unreachable, err)
	}
}
