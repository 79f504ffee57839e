package wait

import "slices"

// Worst returns the standing that holds several back: one that is stuck, else one that is
// not ready, else the first.
func Worst(standings []Standing) Standing {
	at := slices.IndexFunc(standings, func(s Standing) bool { return stuck(s.Status) })
	if at < 0 {
		at = slices.IndexFunc(standings, func(s Standing) bool { return !s.Ready })
	}
	return standings[max(at, 0)]
}
