package pods

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const approval = "# approved\n"

// wary starts a node that takes only manifests which end in approval, and none once strict is set.
func wary(t *testing.T) (n *node, strict *atomic.Bool) {
	strict = new(atomic.Bool)
	return startNode(t, Config{Verify: func(m *manifest.Manifest) (*manifest.Manifest, error) {
		if strict.Load() || !strings.HasSuffix(m.Text, approval) {
			return nil, errors.New("nobody has approved it")
		}
		return m, nil
	}}), strict
}

func (n *node) wantRefused(text string) Status {
	n.t.Helper()
	s := n.awaitHealth(n.ensure(text), nodeinfo.Critical)
	wantContains(n.t, s.Message, "nobody has approved it")
	return s
}

func TestARefusedRevisionLeavesTheOldOneUntilItsTextIsTrusted(t *testing.T) {
	t.Parallel()
	n, _ := wary(t)
	first, next := n.run(shell(idle)+approval), shell(idle, "config: {v: 2}")
	if s := n.wantRefused(next); !slices.Equal(s.PIDs, first.PIDs) || s.Installed != first.Installed {
		t.Errorf("after a refusal: %+v", s)
	}
	if s := n.run(next + approval); slices.Equal(s.PIDs, first.PIDs) {
		t.Errorf("after an approval: %+v", s)
	}
}

func TestAPodKeepsItsManifestThroughATurnButNotThroughNewLabels(t *testing.T) {
	t.Parallel()
	n, strict := wary(t)
	text := shell(idle+" # ${{ node.labels.az }}") + approval
	with := func(az string, turn nodeinfo.Turn) string {
		return manifest.Values{Labels: map[string]string{"az": az}, Turn: turn}.Before(text)
	}
	n.run(with("a", ""))
	strict.Store(true)
	n.run(with("a", "next"))
	n.wantRefused(with("b", "next"))
}

func TestARefusedManifestDoesNotKeepTheOldOneFromStartingAfterAReboot(t *testing.T) {
	t.Parallel()
	n, strict := wary(t)
	first := n.run(shell(idle) + approval)
	strict.Store(true)
	n.wantRefused(shell(idle, "requires: [absent]"))
	n.stop()
	must(t, StopAll(context.Background(), n.cfg.Root))
	n.start()
	n.await("the old revision", func(s Status) bool { return len(s.PIDs) == 1 && s.PIDs[0] != first.PIDs[0] && alive(s.PIDs[0]) })
}
