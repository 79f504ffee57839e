package datacenters

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// bakeRecord is the value under keys.Baked. It names the spec by its index, so the same
// file bakes again if it was taken back in between.
func bakeRecord(spec kv.Index, length time.Duration) []byte {
	return fmt.Appendf(nil, "%d %s", spec, length)
}

// covers reports whether a record is of a bake of this spec that was long enough.
func covers(record []byte, spec kv.Index, length time.Duration) bool {
	index, text, _ := strings.Cut(strings.TrimSpace(string(record)), " ")
	baked, err := time.ParseDuration(text)
	return err == nil && index == strconv.FormatUint(uint64(spec), 10) && baked >= length
}

// stopwatch adds up the time between looks at which a live farm described every set.
type stopwatch struct {
	watched time.Duration
	// last is zero if the look before saw nothing.
	last time.Time
}

func (s stopwatch) tick(now time.Time, seen bool) stopwatch {
	switch {
	case !seen:
		return stopwatch{watched: s.watched}
	case s.last.IsZero():
		return stopwatch{s.watched, now}
	default:
		return stopwatch{s.watched + now.Sub(s.last), now}
	}
}

// setback says how a set that had converged has failed, if it has. A node that joins makes
// it progress again, and a few may go down for reasons of their own.
func setback(first, now wait.Standing) string {
	was, is := first.Status, now.Status
	switch {
	case is == nil || is.State == status.Progressing:
		return ""
	case is.State != status.Converged:
		return now.Summary
	}
	if lost := min(was.Available, is.Desired) - is.Available; lost > is.MaxUnavailable {
		return fmt.Sprintf("it has %s fewer available, and its budget is %d", words.Count(lost, "pod"), is.MaxUnavailable)
	}
	return ""
}

// restarted names the pods that ran well when a set had converged, and have restarted since.
func restarted(first wait.Standing, before, after []api.Pod) string {
	counts := map[types.NodeName]int{}
	for _, pod := range before {
		if pod.Health == nodeinfo.Passing {
			counts[pod.Node] = pod.Restarts
		}
	}
	for _, verdict := range first.LeftOut {
		delete(counts, verdict.Node)
	}
	var nodes []types.NodeName
	for _, pod := range after {
		if count, ran := counts[pod.Node]; ran && pod.Restarts > count {
			nodes = append(nodes, pod.Node)
		}
	}
	if len(nodes) == 0 {
		return ""
	}
	return "its pod restarted on " + words.Some(nodes)
}
