package pods

import "slices"

func (r *release) isInit(p *process) bool { return slices.Contains(r.Manifest.Init, p.Launchable) }

// daemons returns the processes that are not part of init.
func (r *release) daemons() []*process {
	return slices.DeleteFunc(slices.Clone(r.Processes), r.isInit)
}

// initSteps returns the processes of each launchable of init, in order.
func (r *release) initSteps() (steps [][]*process) {
	for _, id := range r.Manifest.Init {
		steps = append(steps, slices.DeleteFunc(slices.Clone(r.Processes), func(p *process) bool { return p.Launchable != id }))
	}
	return steps
}

// pendingInit returns the first launchable of init that has not succeeded, or "".
func (r *release) pendingInit() string {
	for _, p := range slices.Concat(r.initSteps()...) {
		if p.State != finished {
			return p.Launchable
		}
	}
	return ""
}
