//go:build chaos

package chaos

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the faults and the operator's edits")
	faultCount = flag.Int("faults", 500, "how many faults to inject")
)

const (
	editEvery = 500 * time.Millisecond
	// recovery covers a dead farm's session, and the longest pauses between retries.
	recovery = 150 * time.Second
)

func TestChaos(t *testing.T) {
	w := newWorld(t, testrig.Binary(t), *seed)
	defer w.report()
	defer every(100*time.Millisecond, w.transcript.readBeats)()
	w.begin()
	dice := rand.New(rand.NewPCG(*seed, 0))
	w.storm(dice, schedule(dice, *faultCount))
	if len(w.transcript.found()) == 0 {
		w.calmDown()
	}
}

// begin brings up a healthy fleet, and then opens the lasting incidents.
func (w *world) begin() {
	must(w.t, w.apply(append(w.operator.healthy(), w.operator.release(calm, false))...))
	w.await("the fleet to come up", testrig.Deadline, w.converged)
	w.began, w.setupRequests = time.Now(), w.requests()
	must(w.t, w.apply(w.operator.troubled()...))
	w.await("the lasting incidents", testrig.Deadline, w.paged)
	w.save()
}

// storm injects faults while the operator works. It stops at the first violation.
func (w *world) storm(dice *rand.Rand, faults []fault) {
	defer w.faults.Wait()
	defer every(editEvery, w.operator.edit)()
	struck := map[string]int{}
	defer func() { w.t.Logf("faults:\n%s", tally(struck)) }()
	for i, f := range faults {
		if found := w.unexplained(); len(found) > 0 || len(w.transcript.found()) > 0 || w.t.Failed() {
			w.transcript.fail(found...)
			return
		}
		if i%40 == 39 {
			w.save()
		}
		w.transcript.logf("fault %d: %s", i+1, f.name)
		f.strike(w, newBlow(dice))
		struck[f.name]++
		time.Sleep(time.Duration(200+dice.IntN(1800)) * time.Millisecond)
	}
}

// replyLag is the longest that a transaction's reply can take to be recorded.
const replyLag = 20 * time.Second

// unexplained returns the starts and stops that have no cause. An agent can act
// on a write before its reply is back, so it waits for any such reply first.
func (w *world) unexplained() (found []check.Violation) {
	_ = poll(replyLag, func() error {
		_, found = w.transcript.processes()
		if len(found) > 0 {
			return errors.New(found[0].Text)
		}
		return nil
	}) // found holds what is left
	return found
}

// calmDown checks what must come true once faults stop.
func (w *world) calmDown() {
	began := time.Now()
	w.transcript.logf("the faults are over")
	if err := poll(recovery, w.paged); err != nil {
		w.transcript.failf(check.Paging, "%v", err)
	}
	w.await("the last edits", testrig.Deadline, func() error { return w.apply(w.operator.healthy()...) })
	err := poll(recovery, func() error {
		w.deleteTerminated()
		if ops := w.operator.approvals(len(nodes), ""); len(ops) > 0 {
			return errors.Join(errors.New("removals are held"), w.apply(ops...))
		}
		return w.converged()
	})
	if err != nil {
		w.transcript.failf(check.Convergence, "%s after the last edit: %v", recovery, err)
	}
	w.t.Logf("recovery took %s", time.Since(began).Round(time.Second))
	for _, m := range w.members() {
		m.signal(syscall.SIGCONT) // fails if it has ended
	}
	w.transcript.fail(w.unexplained()...)
	w.findLeaks()
	incidents, _ := w.incidents()
	w.transcript.mu.Lock()
	pages := check.Pages{Incidents: incidents, Openings: maps.Clone(w.transcript.openings), Lasting: lasting, Calm: calm, Restores: w.restores, Outages: w.outages}
	w.transcript.mu.Unlock()
	w.transcript.fail(pages.Judge()...)
	w.t.Logf("incidents:\n%s", tally(incidents))
}

// findLeaks looks for the secret, which pods print, wherever dsfarm writes.
func (w *world) findLeaks() {
	store, err := w.read("")
	must(w.t, err)
	delete(store, secretKey)
	for _, m := range append(w.members(), w.spot) {
		log, err := os.ReadFile(m.log)
		must(w.t, err)
		store[m.log] = check.Entry{Value: log}
	}
	for place, entry := range store {
		if bytes.Contains(entry.Value, []byte(secretStem)) {
			w.transcript.failf(check.Values, "the secret is in %s", place)
		}
	}
}

// paged says which alert, lasting or stored, has no open incident. The lasting ones
// open before any burst, so each has one of its own.
func (w *world) paged() error {
	store, err := w.read("dsfarm/alerts/")
	_, open := w.incidents()
	for _, alert := range append(store.Owed(), lasting...) {
		if !slices.Contains(open, alert) {
			err = errors.Join(err, fmt.Errorf("%s has no open incident", alert))
		}
	}
	return err
}

// converged compares the specs with Consul, the live processes and the pager.
func (w *world) converged() error {
	store, err := w.read("")
	if err != nil {
		return err
	}
	err = store.Converged()
	running, _ := w.transcript.processes()
	if len(running) != len(store.Under("intent/")) {
		err = errors.Join(err, fmt.Errorf("%d processes run for %d intents", len(running), len(store.Under("intent/"))))
	}
	for pod, process := range running {
		if process.Build != check.BuildOf(store["intent/"+string(pod)].Value) || syscall.Kill(process.Pid, 0) != nil {
			err = errors.Join(err, fmt.Errorf("%s: process %d of build %d is dead or unwanted", pod, process.Pid, process.Build))
		} else if file, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cwd/file", process.Pid)); strings.TrimSpace(string(file)) != process.File {
			err = errors.Join(err, fmt.Errorf("%s: process %d has lost its file", pod, process.Pid))
		} else if process.Secret != "" && process.Secret != string(store[secretKey].Value) {
			err = errors.Join(err, fmt.Errorf("%s: process %d has an old secret", pod, process.Pid))
		}
	}
	if _, open := w.incidents(); len(open) > 0 {
		err = errors.Join(err, fmt.Errorf("incidents are open: %v", open))
	}
	return err
}

func (w *world) report() {
	r := w.transcript
	r.mu.Lock()
	defer r.mu.Unlock()
	w.t.Logf("seed %d:\n%s", *seed, tally(r.counts))
	if len(r.violations) > 0 || w.t.Failed() {
		w.t.Logf("timeline:\n%s", &r.timeline)
		w.t.Errorf("to repeat the schedule: make chaos SEED=%d FAULTS=%d", *seed, *faultCount)
	}
	for _, v := range r.violations {
		w.t.Errorf("%s: %s", v.Rule, v.Text)
	}
}

func tally[K ~string](counts map[K]int) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%6d  %s", counts[name], name))
	}
	return strings.Join(lines, "\n")
}
