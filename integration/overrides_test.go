package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestEveryCommandKnowsOverridesAndLookUps(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	big, small := f.startNode("big", "--label", "role=web", "--label", "az=a", "--label", "size=big"), f.startNode("small", "--label", "role=web", "--label", "az=b")
	d := f.newDaemon("app")
	spec := func(threads int) string {
		manifest := d.manifest("config: {threads: 2}", `secrets: {key: {consul: secrets/key}}`,
			`files: {app.cfg: "${{ node.name }} ${{ node.labels.az }} ${{ config.threads }} ${{ secrets.key }}"}`)
		return f.file(quickSpec("role=web", manifest, fmt.Sprintf("overrides: [{when: size=big, manifest: {config: {threads: %d}}}]", threads)))
	}
	f.Put("secrets/key", "hunter2")
	f.wantExit(0, "", "apply", "-f", spec(8), "--id", "app")
	f.waitRunning("app", 2)
	f.wantExit(0, `big a 8 <secrets.key>`, "render", "ds/app", "big")
	f.wantExit(0, `small b 2 <secrets.key>`, "render", "ds/app", "small", "-o", "json")
	f.wantExit(0, "Override 1 matches", "explain", "ds/app", "big")
	f.wantExit(0, "where size=big", "describe", "ds/app")

	if output, _ := f.run("plan", "-f", spec(16), "--id", "app"); !strings.Contains(output, "threads: 16") || !strings.Contains(output, "big") || strings.Contains(output, "small") {
		t.Errorf("plan says:\n%s", output)
	}
	f.wantExit(0, "", "apply", "-f", spec(16), "--id", "app")
	d.waitOne(big, 2)
	f.waitRunning("app", 2)
	f.wantExit(0, "", "rollout", "undo", "ds/app")
	d.waitOne(big, 3)
	f.wantExit(0, `big a 8 <secrets.key>`, "render", "ds/app", "big")
	d.wantUndisturbed(small)

	f.label("role=web", "small")
	f.waitReason(ds("app"), status.MissingValue, 1)
	f.wantExit(1, "looks up the label az", "render", "ds/app", "small")
	d.wantUndisturbed(small)
	f.label("role=web,az=c", "small")
	d.waitOne(small, 2)
}
