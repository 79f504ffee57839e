package pods

import (
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// withoutProcess names the launchables that run nothing, and are not meant to.
func (r *release) withoutProcess() []string {
	var ids []string
	for _, l := range r.Manifest.Launchables {
		if !l.DataOnly && r.countProcesses(l.ID) == 0 {
			ids = append(ids, l.ID)
		}
	}
	return ids
}

func (r *release) countProcesses(launchable string) (n int) {
	for _, p := range r.Processes {
		if p.Launchable == launchable {
			n++
		}
	}
	return n
}

func (r *release) noProcessNote() string {
	ids := r.withoutProcess()
	if len(ids) == 0 {
		return ""
	}
	return fmt.Sprintf("there is no process for %s, as the artifact has no entry point; add bin/launch, or set data_only: true if this is meant", words.Some(ids))
}

// checkKeepsProcesses refuses a release in which a launchable that ran something
// in old, under its own name or under one that has gone, runs nothing.
func (r *release) checkKeepsProcesses(old *release) error {
	if old == nil {
		return nil
	}
	oneIsDropped := slices.ContainsFunc(old.Processes, func(p *process) bool { return r.launchable(p.Launchable) == nil })
	for _, id := range r.withoutProcess() {
		if old.countProcesses(id) > 0 || old.launchable(id) == nil && oneIsDropped {
			return fmt.Errorf("launchable %s: the artifact has no entry point, and revision %s had one; name it in entry_points, "+
				"add bin/launch to the artifact and give it a new location, or set data_only: true if nothing is to run", id, old.Manifest.Revision)
		}
	}
	return nil
}
