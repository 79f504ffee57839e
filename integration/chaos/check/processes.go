package check

import (
	"slices"
	"time"
)

// Change is a value that a pod's intent took, or may have.
type Change struct {
	Content
	// At is no later than the change.
	At time.Time
	// Restored is set if a restore brought it. That can start a pod, and never stops one.
	Restored bool
}

// Beat is a process's own word that it has started or been told to stop.
type Beat struct {
	Pid, Build int
	Start      bool
	// File is what the process found in the file that the pod's first one wrote.
	File string
	// Zone and Secret are what it found in its environment.
	Zone, Secret string
	// At is no earlier than the event.
	At time.Time
}

// Processes pairs each start and stop of one pod, in order, with a change of its
// intent that calls for it. It also returns the process left running, if any.
func Processes(pod Pod, changes []Change, beats []Beat) (running Beat, found []Violation) {
	var file string
	for _, beat := range beats {
		if !beat.Start && beat.Pid != running.Pid {
			continue // it was stopped before it could say that it had started
		}
		if beat.Start && running.Start {
			return beat, broke(Restarts, "%s: process %d started beside %d", pod, beat.Pid, running.Pid)
		}
		if beat.Start && file != "" && beat.File != file {
			return beat, broke(Data, "%s: process %d did not find the pod's file", pod, beat.Pid)
		}
		if beat.Start {
			file = beat.File
		}
		cause := slices.IndexFunc(changes, func(c Change) bool {
			if beat.Start {
				return c.At.Before(beat.At) && c.Build == beat.Build && c.Zone == beat.Zone
			}
			return c.At.Before(beat.At) && c.Content != changes[0].Content && !c.Restored
		})
		if cause < 0 {
			return beat, broke(Restarts, "%s: no change of intent explains %+v", pod, beat)
		}
		changes, running = changes[cause:], Beat{}
		if beat.Start {
			running = beat
		}
	}
	return running, nil
}
