package pods

import (
	"context"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const (
	checkEvery   = time.Second
	checkTimeout = 5 * time.Second
	// recheckAfter is the pace while the result is in doubt.
	recheckAfter = 200 * time.Millisecond
)

// next is the result to report after one more check. failures counts those in a row,
// and young says that the pod is still in its start-up window.
func (shown checkResult) next(result checkResult, failures int, young bool) checkResult {
	switch {
	case result.Status == nodeinfo.Passing:
		return result
	case shown.Status == "" && young, shown.Status == nodeinfo.Passing && failures < 2:
		return shown
	case shown.Status == nodeinfo.Critical && shown.Cause == result.Cause:
		return shown // Output that differs each time is not news.
	}
	return result
}

func (p *pod) keepChecking(ctx context.Context, r *release) {
	failures := 0
	for pause := time.Duration(0); pace.Sleep(ctx, pause) == nil; {
		var before time.Time
		var up bool
		p.locked(func() { before, up = r.upSince() })
		if !up {
			pause = recheckAfter
			continue
		}
		result := p.check(ctx, r)
		if ctx.Err() != nil {
			return
		}
		failures++
		if result.Status == nodeinfo.Passing {
			failures = 0
		}
		p.locked(func() {
			// A result for a process that has since exited says nothing of the next.
			if since, up := r.upSince(); up && since.Equal(before) {
				if next := r.Check.next(result, failures, time.Since(since).Abs() < p.runner.cfg.StartupWindow); next != r.Check {
					r.Check = next
					p.dirty.Ring()
				}
			}
			pause = checkEvery
			if r.Check.Status != result.Status {
				pause = recheckAfter
			}
		})
	}
}

// upSince is processesUpSince, except that a release is not checked in the middle of a reload.
func (r *release) upSince() (since time.Time, up bool) {
	since, up = r.processesUpSince()
	return since, up && r.Phase != reloading
}

// processesUpSince returns the latest start of a process, and whether none is down.
func (r *release) processesUpSince() (since time.Time, up bool) {
	for _, p := range r.Processes {
		if !p.State.runs() && p.State != finished {
			return time.Time{}, false
		}
		if p.Started.After(since) {
			since = p.Started
		}
	}
	return since, true
}

// check passes only if the port and the command both do, of those that are given.
func (p *pod) check(ctx context.Context, r *release) checkResult {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	status := r.Manifest.Status
	var output tailBuffer
	var err error
	if status.Port != 0 {
		err = checkHTTP(ctx, status, string(p.runner.cfg.Node))
	}
	if err == nil && len(status.Command) > 0 {
		var exit proc.Exit
		exit, err = proc.Run(ctx, p.checkCommand(r), &output)
		if err == nil && !exit.Success() {
			err = fmt.Errorf("its command %s", exit)
		}
	}
	if err == nil {
		return checkResult{Status: nodeinfo.Passing}
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("no answer within %s", checkTimeout)
	}
	return checkResult{Status: nodeinfo.Critical, Cause: p.hide(err.Error()), Output: p.excerpt(string(output), r)}
}

// tailBuffer keeps the end of what is written to it.
type tailBuffer []byte

func (b *tailBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(0, len(*b)-tailBytes):]
	return len(p), nil
}
