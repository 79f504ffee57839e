//go:build chaos

package chaos

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

var duration = flag.Duration("duration", 20*time.Minute, "how long the soak lasts")

// runtimeTrace has the Go runtime print the heap and the goroutines, for which
// an agent has no endpoint.
const runtimeTrace = "GODEBUG=gctrace=1,schedtrace=5000,scheddetail=1"

// gauge is a figure that must stay flat: within a tenth, plus some noise.
type gauge struct {
	name  string
	noise float64
}

func TestSoak(t *testing.T) {
	consul, dir, binary := testrig.StartConsul(t), logDir(t), testrig.Binary(t)
	farm := startFarm(t, binary, dir, "farm", append(consul.Env(), runtimeTrace))
	agent := startAgent(t, binary, dir, "n1", append(consul.Env(), runtimeTrace))
	samples := map[gauge][]float64{}
	var ended []time.Time
	for began := time.Now(); time.Since(began) < *duration; {
		churn(t, consul, len(ended), filepath.Join(dir, "processes"))
		ended = append(ended, time.Now())
		if time.Since(began) < *duration/4 {
			continue // warming up
		}
		histories := len(consul.Keys("dsfarm/events/daemon_sets/"))
		figures := map[gauge]float64{{"Consul keys, without event histories", 2}: float64(len(consul.Keys("")) - histories)}
		farm.measure(figures)
		agent.measure(figures)
		for g, value := range figures {
			samples[g] = append(samples[g], value)
		}
		// Every ten minutes, the histories of all but 50 deleted sets go.
		recent := slices.DeleteFunc(slices.Clone(ended), func(at time.Time) bool { return time.Since(at) > 11*time.Minute })
		if limit := 51 + len(recent); histories > limit {
			t.Fatalf("there are %d event histories, and should be at most %d", histories, limit)
		}
	}
	t.Logf("%d rounds, which leave %d event histories", len(ended), len(consul.Keys("dsfarm/events/daemon_sets/")))
	if len(samples) != 9 {
		t.Errorf("only %d of 9 figures were sampled: run for longer", len(samples))
	}
	for _, g := range slices.SortedFunc(maps.Keys(samples), func(a, b gauge) int { return strings.Compare(a.name, b.name) }) {
		all := samples[g]
		part := max(1, len(all)/5)
		first, last := median(all[:part]), median(all[len(all)-part:])
		t.Logf("%-38s first %6.1f, last %6.1f", g.name, first, last)
		if last > first*1.1+g.noise {
			t.Errorf("%s grew", g.name)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// churn takes a new set and 20 new nodes through their whole lives, and updates
// a set that stays. Only n1 has an agent.
func churn(t *testing.T, consul *testrig.Consul, round int, notes string) {
	id := fmt.Sprint("set", round)
	set := check.Set("daemon_sets/" + id)
	release := func(set check.Set, pod, selector string, number int) {
		text := manifest(pod, check.Build{Set: set, Number: number}, notes)
		consul.Put(string(set), string(encode(check.Spec{
			Selector: selector, Manifest: text, MaxRemovals: unguarded,
			Rollout: check.Rollout{MaxUnavailable: unguarded, MinReady: "100ms", Deadline: "10m"},
		})))
		testrig.Eventually(t, "n1 to run "+pod, func() bool { got, _ := consul.Get("reality/n1/" + pod); return got == text })
	}
	waitPods := func(want int) {
		testrig.Eventually(t, fmt.Sprint(want, " pods of ", id), func() bool {
			return len(slices.DeleteFunc(consul.Keys("intent/"), func(key string) bool { return !strings.HasSuffix(key, "/"+id) })) == want
		})
	}
	label := func(count int, labels string) {
		for i := range count {
			consul.Put(fmt.Sprintf("labels/node/%s-%d", id, i), labels)
		}
	}
	consul.Put("labels/node/n1", "real=yes,round="+id)
	label(20, "round="+id)
	release(set, id, "round="+id, 1)
	release(calm, "calm", "real=yes", round+1)
	waitPods(21)
	label(10, "round=none")
	waitPods(11)
	consul.DeleteTree("labels/node/" + id + "-")
	waitPods(1)
	consul.Put("dsfarm/approvals/"+string(set), "1")
	consul.Delete(string(set))
	testrig.Eventually(t, id+" to be cleared away", func() bool {
		return len(consul.Keys("dsfarm/status/"+string(set)))+len(consul.Keys("reality/n1/"+id))+len(consul.Keys("dsfarm/alerts/")) == 0
	})
}

var (
	liveHeap = regexp.MustCompile(`\d+->\d+->(\d+) MB`)
	// liveGoroutine leaves out status 6, a dead one that is kept for reuse.
	liveGoroutine = regexp.MustCompile(`G\d+: status=[^6]`)
)

func (m *member) measure(figures map[gauge]float64) {
	proc := &process.Process{Pid: int32(m.proc.Load().Pid())}
	memory, err := proc.MemoryInfo()
	must(m.t, err)
	files, err := proc.NumFDs()
	must(m.t, err)
	figures[gauge{m.args[0] + " RSS, MiB", 4}] = float64(memory.RSS) / (1 << 20)
	figures[gauge{m.args[0] + " file descriptors", 4}] = float64(files)

	log, err := os.ReadFile(m.log)
	must(m.t, err)
	tail := string(log[max(0, len(log)-1<<18):])
	if found := liveHeap.FindAllStringSubmatch(tail, -1); found != nil {
		figures[gauge{m.args[0] + " live heap, MiB", 1}], _ = strconv.ParseFloat(found[len(found)-1][1], 64) // digits only
	}
	// The last trace may be unfinished.
	if traces := strings.Split(tail, "SCHED "); len(traces) > 2 {
		figures[gauge{m.args[0] + " goroutines", 4}] = float64(len(liveGoroutine.FindAllString(traces[len(traces)-2], -1)))
	}
}
