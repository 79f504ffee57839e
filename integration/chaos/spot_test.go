//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func (w *world) startSpot() {
	name := fmt.Sprint(check.Spot, len(w.transcript.terminatedNodes())+1)
	w.spot = startAgent(w.t, w.binary, w.dir, name, slices.Clone(w.direct), "--label", "fleet=yes", "--label", "stats=yes", "--label", "az=a", "--forget-after", "5s")
}

// terminateSpot ends a host for good, with no goodbye.
func (w *world) terminateSpot() {
	w.transcript.fail(w.unexplained()...)
	w.transcript.terminate(w.spot.name)
	w.spot.kill()
	ctx, cancel := context.WithTimeout(context.Background(), testrig.Deadline)
	defer cancel()
	must(w.t, pods.StopAll(ctx, filepath.Join(w.dir, w.spot.name)))
}

func (w *world) replaceSpot(blow) {
	w.terminateSpot()
	w.startSpot()
}

// deleteTerminated deletes the nodes that the farms have not, since a rollout waits for them.
func (w *world) deleteTerminated() {
	records, _ := w.read("dsfarm/nodes/") // with Consul away, the next try will do
	for _, node := range w.transcript.terminatedNodes() {
		if _, found := records["dsfarm/nodes/"+node]; found {
			cmd := exec.Command(w.binary, "delete", "node/"+node)
			cmd.Env = append(slices.Clone(w.direct), "DSFARM_PREFIX=")
			output, _ := cmd.CombinedOutput() // it refuses a node whose lock has yet to end
			w.transcript.logf("operator: delete node/%s: %q", node, output)
		}
	}
}
