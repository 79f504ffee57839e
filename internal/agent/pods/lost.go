package pods

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// UnknownCluster is the Cluster of a pod whose state is lost.
const UnknownCluster cluster.ID = "unknown"

// lostState stands in for the state of a pod that cannot be read or is missing.
// It is never stored. The pod's processes run on, unsupervised, until Ensure
// replaces them or Remove stops them.
func lostState(id types.PodID, why string) *podState {
	return &podState{
		Wanted: storedManifest{&manifest.Manifest{Manifest: types.Manifest{ID: id}}}, Cluster: UnknownCluster, lost: true,
		Failure: why + "; its processes are left alone until its intent is read, and are then replaced",
	}
}

// withLostPods adds the pods that have processes but no state, as in a root that was wiped.
func (root rootDir) withLostPods(states []*podState) []*podState {
	proc.Search(func(pid proc.ID) bool {
		id, found := root.podByTraits(pid)
		known := slices.ContainsFunc(states, func(s *podState) bool { return s.Wanted.ID == id })
		if found && !known && root.isOfPod(pid, id) {
			states = append(states, lostState(id, "the pod runs, but the root has no state for it"))
		}
		return false
	})
	return states
}

// checkNotCopied refuses states whose processes run from another root. Those
// of a root that was moved point to a path where no other root is.
func (root rootDir) checkNotCopied(states []*podState) error {
	for _, state := range states {
		if state.Current == nil {
			continue
		}
		for _, p := range state.Current.Processes {
			if !p.ID.Alive() {
				continue
			}
			for _, path := range []string{p.ID.Env()["POD_HOME"], p.ID.Output()} {
				origin, err := findRoot(filepath.Dir(filepath.Dir(path)))
				if err == nil && filepath.IsAbs(path) && origin != root && origin.hasState(state.Wanted.ID) {
					return fmt.Errorf("%s is a copy of %s, whose pod %s runs; give this agent an empty folder or, to move that root, delete the original",
						root, origin, state.Wanted.ID)
				}
			}
		}
	}
	return nil
}
