package manifest

import "slices"

// Literal returns m as an agent that knew no look-ups ran it: with each text as
// it was typed, and without the fields that came with them.
func (m *Manifest) Literal() *Manifest {
	old := *m
	old.templates, old.Init, old.Artifacts, old.Files, old.Secrets = nil, nil, nil, nil, nil
	old.Status.TCP, old.Status.Host, old.Status.Timing = false, "", Timing{}
	old.Services, old.Launchables = nil, slices.Clone(m.Launchables)
	for i := range old.Launchables {
		l := &old.Launchables[i]
		l.Preflight, l.Reload, l.StopSignal = nil, Reload{}, ""
	}
	return &old
}
