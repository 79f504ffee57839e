package pods

import (
	"cmp"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const (
	checkEvery    = time.Second
	checkTimeout  = 5 * time.Second
	checkFailures = 2
	// recheckAfter is the pace while the result is in doubt.
	recheckAfter = 200 * time.Millisecond
	// maxPatience is as far as the time before a restart is doubled.
	maxPatience = 10 * time.Minute
)

// checkHistory is what a release's checks have found since this agent began to run them.
type checkHistory struct {
	timing manifest.Timing
	// startPeriod is timing's, or else the agent's own.
	startPeriod time.Duration

	// last is the latest check's result, which came at lastAt.
	last   nodeinfo.HealthStatus
	lastAt time.Time
	// failures counts those in a row.
	failures int
	// failingSince and passingSince are when the present run of either began, or zero.
	failingSince, passingSince time.Time
	// patience is how long the check may fail before the next restart.
	patience time.Duration
}

func newCheckHistory(timing manifest.Timing, startPeriod time.Duration) *checkHistory {
	return &checkHistory{timing: timing, startPeriod: cmp.Or(timing.StartPeriod, startPeriod), patience: timing.RestartAfter}
}

// due returns when to check next, given the result that the pod shows.
func (h *checkHistory) due(shown checkResult) time.Time {
	pause := cmp.Or(h.timing.Interval, checkEvery)
	switch {
	case shown.Status == h.last:
	case h.timing.Interval == 0 && h.timing.Failures == 0 && h.timing.StartPeriod == 0:
		pause = recheckAfter
	case shown.Status == "":
		pause = min(pause, checkEvery)
	}
	return h.lastAt.Add(pause)
}

// note takes in a result for processes of some age, and returns the one to show.
func (h *checkHistory) note(shown, result checkResult, age time.Duration, now time.Time) checkResult {
	h.last, h.lastAt = result.Status, now
	if result.Status == nodeinfo.Passing {
		h.failures, h.failingSince, h.passingSince = 0, time.Time{}, cmp.Or(h.passingSince, now)
		if now.Sub(h.passingSince) >= stableLife {
			h.patience = h.timing.RestartAfter
		}
		return result
	}
	if shown.Status == "" {
		h.failures, h.failingSince, h.passingSince = 0, time.Time{}, time.Time{}
		if age < h.startPeriod {
			return shown
		}
	}
	h.failures, h.failingSince, h.passingSince = h.failures+1, cmp.Or(h.failingSince, now), time.Time{}
	if shown.Status == nodeinfo.Passing && h.failures < cmp.Or(h.timing.Failures, checkFailures) ||
		shown.Status == nodeinfo.Critical && shown.Cause == result.Cause { // Output that differs each time is not news.
		return shown
	}
	return result
}

// takeRestart reports whether the pod is to be restarted now, and after how long a
// failure. The next restart then takes one twice as long.
func (h *checkHistory) takeRestart(shown checkResult) (after time.Duration, restart bool) {
	after = h.patience
	if after == 0 || shown.Status != nodeinfo.Critical || h.failingSince.IsZero() || h.lastAt.Sub(h.failingSince) < after {
		return 0, false
	}
	h.failingSince, h.patience = time.Time{}, max(after, min(2*after, maxPatience))
	return after, true
}
