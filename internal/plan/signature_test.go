package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// signedBy is a manifest as a YAML string. A farm verifies nothing, so a name does for a signature.
func signedBy(signer, version string) string {
	return fmt.Sprintf("%q", "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n"+manifest(version)+
		"\n-----BEGIN PGP SIGNATURE-----\n\n"+signer+"\n-----END PGP SIGNATURE-----\n")
}

func (w *world) deploySigned(signer, version string, lines ...string) {
	w.put(keys.Spec(logs), "node_selector: role=web\nmanifest: "+signedBy(signer, version)+"\n"+strings.Join(lines, "\n"))
}

func (w *world) wantSignedBy(signer string, want ...types.NodeName) {
	w.t.Helper()
	var got []types.NodeName
	for _, entry := range w.list(string(keys.Intents)) {
		if node, _, _ := keys.Intents.Pair(entry.Key); strings.Contains(string(entry.Value), "\n"+signer+"\n") {
			got = append(got, types.NodeName(node))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.t.Fatalf("%s has signed the intents of %v, want %v", signer, got, want)
	}
}

func signedFleet(t *testing.T, r runner, lines ...string) (*world, []types.NodeName) {
	w := newWorld(t)
	nodes := w.addHosts(4, r)
	w.deploySigned("old", "1", lines...)
	w.run(2 * time.Minute)
	w.wantState(logs, status.Converged)
	return w, nodes
}

func TestANewSignatureReachesAgentsAtOnceAndLeavesTheirPodsAvailable(t *testing.T) {
	w, nodes := signedFleet(t, agent)
	w.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) {
		if step.Action != plan.SignAgain || step.Spends() {
			t.Errorf("%s is %s, and spends: %t", step.Node, step.Action, step.Spends())
		}
	}
	w.deploySigned("new", "1", "rollout: {paused: true}")
	w.settle()
	w.wantSignedBy("new", nodes...)
	if st := w.status(logs); st.Available != len(nodes) {
		t.Errorf("%d pods are available", st.Available)
	}

	w.deploy(logs, "1")
	w.run(time.Minute)
	w.wantSignedBy("new", nodes...)
}

func TestANewSignatureWaitsForADeadNodeAndAFreeze(t *testing.T) {
	w, nodes := signedFleet(t, agent)
	w.hosts[nodes[3]].die()
	w.put(keys.Freeze(logs), "an incident")
	w.deploySigned("new", "1")
	w.run(time.Minute)
	w.wantSignedBy("new")
	w.del(keys.Freeze(logs))
	w.run(time.Minute)
	w.wantSignedBy("new", nodes[:3]...)
	w.wantReasons(logs, map[status.Reason]int{status.Running: 3, status.NotReady: 1})
	w.hosts[nodes[3]].boot()
	w.run(time.Minute)
	w.wantSignedBy("new", nodes...)
}

func TestANewSignatureReachesAPodThatWasRefusedButNotInAPause(t *testing.T) {
	for name, r := range map[string]runner{"agent": agent, "preparer": preparer} {
		t.Run(name, func(t *testing.T) {
			w, nodes := signedFleet(t, r)
			w.hosts[nodes[0]].frozen = true
			w.deploySigned("wrong", "2", "rollout: {max_unavailable: 1}")
			w.run(time.Hour)
			w.wantState(logs, status.Stalled)

			w.deploySigned("new", "2", "rollout: {max_unavailable: 1, paused: true}")
			w.run(time.Minute)
			w.wantSignedBy("new")
			w.deploySigned("new", "2", "rollout: {max_unavailable: 1}")
			w.run(time.Minute)
			w.wantSignedBy("new", nodes[0])
			w.wantAt("1", nodes[1:]...)

			w.hosts[nodes[0]].frozen = false
			w.run(5 * time.Minute)
			w.wantState(logs, status.Converged)
			w.wantSignedBy("new", nodes...)
		})
	}
}

func TestAPreparerThatRunsARevisionIsNotGivenItAgain(t *testing.T) {
	w, nodes := signedFleet(t, preparer)
	w.deploySigned("new", "1")
	w.run(time.Minute)
	w.wantSignedBy("old", nodes...)
}

func TestARollbackUsesTheLatestSignatureOfItsRevision(t *testing.T) {
	w, nodes := signedFleet(t, agent)
	w.deploySigned("new", "1")
	w.run(time.Minute)
	w.deploySigned("other", "bad", "rollout: {auto_rollback: true}")
	w.run(time.Second)
	w.failOver()
	w.run(time.Hour)
	w.wantState(logs, status.RolledBack)
	w.wantSignedBy("new", nodes...)
}

func TestEachOverrideHasItsOwnSignature(t *testing.T) {
	override := func(signer string) string {
		return "overrides: [{when: size=big, manifest: " + signedBy(signer, "1") + "}]"
	}
	w, nodes := signedFleet(t, agent, override("big"))
	w.label("role=web,size=big", nodes[3])
	w.run(time.Minute)
	w.wantSignedBy("big", nodes[3])
	w.deploySigned("old", "1", override("new"))
	w.run(time.Minute)
	w.wantSignedBy("new", nodes[3])
	w.wantSignedBy("old", nodes[:3]...)
}
