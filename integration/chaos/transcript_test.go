//go:build chaos

package chaos

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
)

// viewLag is longer than any run of faults keeps a working farm's view behind.
const viewLag = 10 * time.Second

// transcript is all that has happened in a run. It is safe for concurrent use.
type transcript struct {
	dir string

	mu sync.Mutex
	// timeline has the faults and the operator's edits, and history the farms' writes too.
	timeline   strings.Builder
	history    io.Writer
	violations []check.Violation
	changes    map[check.Pod][]check.Change
	beats      map[check.Pod][]check.Beat
	beatsRead  int
	taken      map[check.Pod]bool
	// terminated holds the nodes whose processes were ended with the host.
	terminated []string
	openings   map[check.Alert]int
	marks      []mark
	counts     map[string]int
}

// mark says that Consul had reached an index by some time.
type mark struct {
	index uint64
	at    time.Time
}

func newTranscript(dir string, history io.Writer) *transcript {
	return &transcript{
		dir: dir, history: history, changes: map[check.Pod][]check.Change{}, beats: map[check.Pod][]check.Beat{},
		openings: map[check.Alert]int{}, counts: map[string]int{}, taken: map[check.Pod]bool{},
	}
}

func stamped(format string, args ...any) string {
	return time.Now().Format("15:04:05.000 ") + fmt.Sprintf(format, args...) + "\n"
}

func (r *transcript) logf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprint(io.MultiWriter(&r.timeline, r.history), stamped(format, args...))
}

func (r *transcript) fail(found ...check.Violation) {
	for _, v := range found {
		r.logf("VIOLATION of %s: %s", v.Rule, v.Text)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, found...)
}

func (r *transcript) failf(rule check.Rule, format string, args ...any) {
	r.fail(check.Violation{Rule: rule, Text: fmt.Sprintf(format, args...)})
}

func (r *transcript) found() []check.Violation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.violations)
}

// perhaps takes a write whose outcome is unknown. It can explain what follows,
// but cannot be judged.
func (r *transcript) perhaps(w check.Write) { r.add(w, "writes of unknown outcome") }

func (r *transcript) committed(w check.Write) {
	w = r.add(w, "writes judged")
	if found := w.Judge(); len(found) > 0 {
		r.fail(found...)
		_ = os.WriteFile(filepath.Join(r.dir, w.At.Format("violation-150405.000.json")), encode(w), 0o600) // only an aid
	}
}

// add returns the write with what the transcript knows of the time before it.
func (r *transcript) add(w check.Write, kind string) check.Write {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[kind]++
	w.Settled, w.Taken = r.settled(w), maps.Clone(r.taken)
	var words []string
	for _, op := range w.Ops {
		if op.Changes() {
			words = append(words, op.Verb+" "+op.Key)
		}
		if pod, ok := strings.CutPrefix(op.Key, "intent/"); ok && op.Changes() {
			r.changed(check.Pod(pod), check.Change{Content: check.ContentOf(op.Value), At: w.At})
			words = append(words, fmt.Sprint("build ", check.ContentOf(op.Value)))
			r.counts["changes of intent"]++
			r.taken[check.Pod(pod)] = w.Takes(check.Pod(pod))
		}
		if pod, ok := check.PodOf(op.Key); ok && bytes.Contains(op.Value, []byte("dsfarm_recover")) {
			r.changed(pod, check.Change{At: w.At})
			r.counts["pods given up after a restore"]++
		}
	}
	for _, alert := range w.Opened() {
		r.openings[alert]++
	}
	fmt.Fprint(r.history, stamped("  %s (%s): %s", w.Farm, kind, strings.Join(words, ", ")))
	return w
}

// settled returns the index up to which the farm must have seen everything.
func (r *transcript) settled(w check.Write) (settled uint64) {
	newest := mark{at: time.Now()}
	for _, entry := range w.Before {
		newest.index = max(newest.index, entry.ModifyIndex)
	}
	r.marks = append(r.marks, newest)
	for _, m := range r.marks {
		if w.At.Sub(m.at) > viewLag {
			settled = max(settled, m.index)
		}
	}
	return settled
}

func (r *transcript) changed(pod check.Pod, change check.Change) {
	r.changes[pod] = append(r.changes[pod], change)
	slices.SortStableFunc(r.changes[pod], func(a, b check.Change) int { return a.At.Compare(b.At) })
}

// rewound notes that every intent is about to be as in a snapshot, and that an
// old index no longer means an old value.
func (r *transcript) rewound(snapshot check.Store) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for pod := range r.changes {
		r.changed(pod, check.Change{Content: check.ContentOf(snapshot["intent/"+string(pod)].Value), At: time.Now(), Restored: true})
	}
	r.marks = nil
	clear(r.taken)
}

// terminate stops judging a node's processes.
func (r *transcript) terminate(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.terminated = append(r.terminated, node)
}

func (r *transcript) terminatedNodes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.terminated)
}

func (r *transcript) beatsPath() string { return filepath.Join(r.dir, "processes") }

// readBeats takes the lines that pods have added since the last call.
func (r *transcript) readBeats() {
	r.mu.Lock()
	defer r.mu.Unlock()
	text, _ := os.ReadFile(r.beatsPath()) // there is none before the first start
	for line := range strings.Lines(string(text[r.beatsRead:])) {
		var verb string
		var pod check.Pod
		beat := check.Beat{At: time.Now()}
		if _, err := fmt.Sscanf(line, "%s %s %d %d %s %q %q", &verb, &pod, &beat.Build, &beat.Pid, &beat.File, &beat.Zone, &beat.Secret); err != nil || !strings.HasSuffix(line, "\n") {
			return
		}
		beat.Start = verb == "start"
		r.beats[pod] = append(r.beats[pod], beat)
		r.beatsRead += len(line)
		r.counts["process starts and stops"]++
		fmt.Fprint(r.history, stamped("  %s", strings.TrimSpace(line)))
	}
}

// processes returns what runs by the pods' own word, and what happened without cause.
func (r *transcript) processes() (running map[check.Pod]check.Beat, found []check.Violation) {
	r.readBeats()
	r.mu.Lock()
	defer r.mu.Unlock()
	running = map[check.Pod]check.Beat{}
	for pod, beats := range r.beats {
		if slices.ContainsFunc(r.terminated, func(node string) bool { return strings.HasPrefix(string(pod), node+"/") }) {
			continue
		}
		last, violations := check.Processes(pod, r.changes[pod], beats)
		found = append(found, violations...)
		if last.Start {
			running[pod] = last
		}
	}
	return running, found
}
