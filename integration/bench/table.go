package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

type verdict string

const (
	met    verdict = "met"
	missed verdict = "**missed**"
	notRun verdict = "not run"
	failed verdict = "**failed**"
)

func judge(ok bool) verdict {
	if ok {
		return met
	}
	return missed
}

// row is one line of the results. A row that only reports has no target or verdict.
type row struct {
	work, measured, against, ratio, target string
	verdict                                verdict
}

// beside compares a time with another, and sets no target.
func beside(work string, measured time.Duration, what string, other time.Duration) row {
	return row{work: work, measured: duration(measured), against: what + ": " + duration(other), ratio: times(ratio(measured, other))}
}

// within compares a time with another, of which it may take limit times.
func within(limit float64, work string, measured time.Duration, what string, other time.Duration) row {
	r := beside(work, measured, what, other)
	r.target, r.verdict = fmt.Sprintf("at most %v×", limit), judge(ratio(measured, other) <= limit)
	return r
}

// faster compares a time with that of Kubernetes, which is zero if it did not run.
func faster(factor float64, work string, measured, peer time.Duration) row {
	return fasterThan("Kubernetes", factor, work, measured, peer)
}

// fasterThan is faster for any peer.
func fasterThan(name string, factor float64, work string, measured, peer time.Duration) row {
	r := row{work: work, measured: duration(measured), against: name, target: fmt.Sprintf("%v× faster", factor), verdict: notRun}
	if peer > 0 {
		r.against += ": " + duration(peer)
		r.ratio, r.verdict = times(ratio(peer, measured))+" faster", judge(ratio(peer, measured) >= factor)
	}
	return r
}

// smaller compares memory with that of a peer, which is zero if it did not run.
func smaller(name string, factor float64, work string, measured, peer uint64) row {
	r := row{work: work, measured: fineMebibytes(measured), against: name, target: fmt.Sprintf("over %v× smaller", factor), verdict: notRun}
	if peer > 0 {
		r.against += ": " + mebibytes(peer)
		r.ratio, r.verdict = times(ratio(peer, measured))+" smaller", judge(ratio(peer, measured) > factor)
	}
	return r
}

func (r row) markdown() string {
	return "| " + strings.Join([]string{r.work, r.measured, r.against, r.ratio, r.target, string(r.verdict)}, " | ") + " |"
}

type table []row

func (t table) markdown() string {
	var out strings.Builder
	out.WriteString("| Work | Measured | Floor or peer | Ratio | Target | Result |\n|---|---|---|---|---|---|\n")
	for _, r := range t {
		out.WriteString(r.markdown() + "\n")
	}
	return out.String()
}

// samples are the times of some trials.
type samples []time.Duration

// percentile is by nearest rank, and zero if there are no samples.
func (s samples) percentile(p int) time.Duration {
	if len(s) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

func (s samples) p50() time.Duration { return s.percentile(50) }
func (s samples) p99() time.Duration { return s.percentile(99) }

// rows reports p50 and p99 beside those of one put seen by one watch.
func (s samples) rows(work string, floor samples) []row {
	return []row{
		beside(work+", p50", s.p50(), "put and watch", floor.p50()),
		beside(work+", p99", s.p99(), "put and watch", floor.p99()),
	}
}

func ratio[T ~int64 | ~uint64](a, b T) float64 { return float64(a) / float64(b) }

func times(r float64) string { return fmt.Sprintf("%.2f×", r) }

func duration(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case ms >= 100:
		return fmt.Sprintf("%.0f ms", ms)
	default:
		return fmt.Sprintf("%.1f ms", ms)
	}
}

func mebibytes(bytes uint64) string { return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20)) }

func fineMebibytes(bytes uint64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func ofCore(share float64) string { return fmt.Sprintf("%.2f%% of a core", share*100) }

func commas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", commas(n/1000), n%1000)
}
