package pods

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// replay runs checks on a made-up clock, and lists when what the pod shows changed.
func replay(timing manifest.Timing, span time.Duration, passes func(at time.Duration) bool) string {
	h := newCheckHistory(timing, defaultStartupWindow)
	began := time.Unix(1e9, 0)
	var shown checkResult
	var changes []string
	for now, started := began, began; now.Sub(began) < span; now = h.due(shown) {
		at, result := now.Sub(began), checkResult{Status: nodeinfo.Critical}
		if passes(at) {
			result.Status = nodeinfo.Passing
		}
		if next := h.note(shown, result, now.Sub(started), now); next != shown {
			shown, changes = next, append(changes, fmt.Sprint(at, " ", next.Status))
		}
		if _, restart := h.takeRestart(shown); restart {
			shown, started, changes = checkResult{}, now, append(changes, fmt.Sprint(at, " restart"))
		}
	}
	return strings.Join(changes, ", ")
}

func TestCheckTiming(t *testing.T) {
	const s, m = time.Second, time.Minute
	never := func(time.Duration) bool { return false }
	between := func(from, to time.Duration) func(time.Duration) bool {
		return func(at time.Duration) bool { return at >= from && at < to }
	}
	for _, c := range []struct {
		name   string
		timing manifest.Timing
		span   time.Duration
		passes func(time.Duration) bool
		want   string
	}{
		{"never up, and never restarted", manifest.Timing{}, time.Hour, never, "5s critical"},
		{"one miss", manifest.Timing{}, m, func(at time.Duration) bool { return at != 10*s }, "0s passing"},
		{"two misses while young", manifest.Timing{}, m, between(0, 2*s), "0s passing, 2.2s critical"},
		{"recovery", manifest.Timing{}, m, between(9*s, m), "5s critical, 9s passing"},
		{"failures are an interval apart", manifest.Timing{Interval: 5 * s, Failures: 3}, m, between(0, 10*s), "0s passing, 20s critical"},
		{"failures alone", manifest.Timing{Failures: 10}, m, between(0, 10*s), "0s passing, 19s critical"},
		{"a start waits for no interval", manifest.Timing{Interval: time.Hour, StartPeriod: 30 * s}, m, between(20*s, m), "20s passing"},
		{"a restart waits for failures", manifest.Timing{Failures: 10, RestartAfter: s}, 20 * s, between(0, 10*s), "0s passing, 19s critical, 19s restart"},
		{
			"restarts spare the start, and back off", manifest.Timing{StartPeriod: m, RestartAfter: 4 * m}, 37 * m, never,
			"1m0s critical, 5m0s restart, 6m0s critical, 14m0s restart, 15m0s critical, 25m0s restart, 26m0s critical, 36m0s restart",
		},
		{
			"a short pass keeps the back-off", manifest.Timing{Failures: 1, RestartAfter: 10 * s}, 41 * s, between(16*s, 20*s),
			"5s critical, 15s restart, 16s passing, 20s critical, 40s restart",
		},
		{
			"a minute of passing ends it", manifest.Timing{Failures: 1, RestartAfter: 10 * s}, 131 * s, between(16*s, 2*m),
			"5s critical, 15s restart, 16s passing, 2m0s critical, 2m10s restart",
		},
	} {
		if got := replay(c.timing, c.span, c.passes); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}
