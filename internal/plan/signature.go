package plan

import (
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
)

// signedAgain returns what the node should run, if its intent is that already but for
// the signature. It returns nil otherwise.
//
// A preparer that has the revision needs nothing, and is given nothing: it compares
// manifests by a hash of its own, and might restart the pod.
func (o *observation) signedAgain(s *subject) *blueprint.Manifest {
	if !o.owned() || !o.selected || o.damaged || o.rewound || !o.current() || o.node.Record == nil && o.installed() {
		return nil
	}
	if v := s.target.Pick(o.node.Labels); v.SignsAgain(o.pod.Intent) {
		return v.With(o.pod.Intent.Values)
	}
	return nil
}

// onlySignedAgain reports whether a pod that runs its intent had the same revision
// under another text before. Nothing has then happened to the pod.
func (o *observation) onlySignedAgain(before *blueprint.Manifest) bool {
	return before != nil && o.installed() && before.Revision == o.revision() && before.Text != o.pod.Intent.Text
}

// signAgain hands on new signatures. A pod that must wait for one shows no hold, since
// it lacks nothing of the rollout.
func (a *admission) signAgain(nodes decisions) {
	if a.set.standsStill() {
		return
	}
	for _, d := range nodes {
		if m := d.signedAgain(a.set); m != nil && d.kept() && d.action == "" {
			a.request(d, SignAgain, rollout.SignAgain, want{Manifest: m}, nil)
			d.hold = rollout.NoHold
		}
	}
}
