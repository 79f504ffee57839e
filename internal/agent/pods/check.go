package pods

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// checkName is no launchable's or process's.
const checkName = "+check"

// keepChecking checks the release whenever all its processes are up, and has the supervisors
// restart them when its status asks for that.
func (p *pod) keepChecking(ctx context.Context, r *release, supervisors []*supervisor) {
	history := newCheckHistory(r.Manifest.Status.Timing, p.runner.cfg.StartupWindow)
	for pause := time.Duration(0); pace.Sleep(ctx, pause) == nil; {
		var before time.Time
		var up bool
		p.locked(func() {
			before, up = r.upSince()
			// A restart may make a check due early, so no pause is long.
			pause = min(time.Until(history.due(r.Check)), checkEvery)
		})
		if !up {
			pause = recheckAfter
		}
		if pause > 0 {
			continue
		}
		result := p.check(ctx, r)
		if ctx.Err() != nil {
			return
		}
		p.locked(func() {
			// A result for a process that has since exited says nothing of the next.
			if since, up := r.upSince(); !up || !since.Equal(before) {
				return
			}
			if next := history.note(r.Check, result, time.Since(before).Abs(), time.Now()); next != r.Check {
				r.Check = next
				p.dirty.Ring()
			}
			// The check may be waiting for an enable script, and what is unresolved cannot start again.
			if r.Phase != running || r.unresolved != nil {
				return
			}
			if after, restart := history.takeRestart(r.Check); restart {
				orderRestart(supervisors, fmt.Sprintf("was stopped, as the health check had failed for %s (%s)", after, r.Check.Cause))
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
	status := r.Manifest.Status
	timeout := cmp.Or(status.Timeout, checkTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var output tailBuffer
	var err error
	if status.Port != 0 {
		err = checkPort(ctx, status, targets(status, string(p.runner.cfg.Node), p.runner.cfg.Address()))
	}
	if err == nil && len(status.Command) > 0 {
		var exit proc.Exit
		exit, err = proc.Run(ctx, &output, func(pipe *os.File) (proc.ID, error) { return p.startCheck(ctx, r, pipe) })
		if err == nil && !exit.Success() {
			err = fmt.Errorf("its command %s", exit)
		}
	}
	if err == nil {
		return checkResult{Status: nodeinfo.Passing}
	}
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		err = fmt.Errorf("no answer within %s", timeout)
	}
	return checkResult{Status: nodeinfo.Critical, Cause: p.hide(err.Error()), Output: p.excerpt(string(output), r)}
}

// startCheck starts the status's command in the first launchable whose driver takes it, and else on the host.
func (p *pod) startCheck(ctx context.Context, r *release, output *os.File) (proc.ID, error) {
	m := r.Manifest.Manifest
	job := func(command proc.Command, l *manifest.Launchable) driver.Job {
		command.Mark, command.DiesWithParent = p.runner.root.mark(p.id, checkName), true
		return driver.Job{
			Name: checkName, Hook: driver.Check, Command: command, Output: output,
			Cgroup: p.runner.cgroups.Slot(m, l), Admit: func(proc.ID) error { return nil },
		}
	}
	for _, spec := range mainFirst(staying(m)) {
		d, l := p.driverFor(r, &spec)
		if command, found := d.Script(l, driver.Check); found {
			return d.Start(ctx, l, job(command, &spec))
		}
	}
	return job(p.checkCommand(r), checkedLaunchable(m)).StartOnHost()
}

// staying returns the launchables that are not part of init.
func staying(m *manifest.Manifest) []manifest.Launchable {
	return slices.DeleteFunc(slices.Clone(m.Launchables), func(l manifest.Launchable) bool { return slices.Contains(m.Init, l.ID) })
}

func mainFirst(all []manifest.Launchable) []manifest.Launchable {
	if i := slices.IndexFunc(all, func(l manifest.Launchable) bool { return l.ID == "main" }); i > 0 {
		return slices.Concat(all[i:i+1], all[:i], all[i+1:])
	}
	return all
}

// checkedLaunchable returns the launchable whose limits a check on the host counts against:
// of those that stay, the one with the most memory.
func checkedLaunchable(m *manifest.Manifest) *manifest.Launchable {
	candidates := staying(m)
	if len(candidates) == 0 {
		return &manifest.Launchable{ID: checkName}
	}
	room := func(l manifest.Launchable) int64 { return cmp.Or(l.Cgroup.MemoryBytes, math.MaxInt64) }
	return new(slices.MaxFunc(candidates, func(a, b manifest.Launchable) int { return cmp.Compare(room(a), room(b)) }))
}

// tailBuffer keeps the end of what is written to it.
type tailBuffer []byte

func (b *tailBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(0, len(*b)-tailBytes):]
	return len(p), nil
}
