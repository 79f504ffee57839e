package pods

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// refuseBadKey fails, and prints the secret, if the file $0 holds a bad one.
const refuseBadKey = `[sh, -c, '! grep evil $0', "${{ secret_files.key }}"]`

// reloadable is a pod that copies the secret's file to its home when it starts, and on HUP.
func (s keySource) reloadable(more string) string {
	return fmt.Sprintf(`id: %s
secrets: {key: {file: %q, refresh: 1s}}
launchables:
  main:
    launchable_type: exec
    command: [sh, -c, 'load() { cat $0 > $HOME/loaded; }; trap load HUP; load; while :; do sleep 600 & wait; done', "${{ secret_files.key }}"]
    reload: {signal: HUP}
    %s
`, testPod, s.path, more)
}

func TestARotationReloadsUnlessTheSecretIsInTheEnvironment(t *testing.T) {
	t.Parallel()
	for more, keepsPID := range map[string]bool{"": true, `env: {KEY: "${{ secrets.key }}"}`: false} {
		t.Run(fmt.Sprint(keepsPID), func(t *testing.T) {
			t.Parallel()
			n, source := startNode(t, Config{}), newKeySource(t, firstKey)
			text := source.reloadable(more)
			before := n.run(text)
			awaitFile(t, n.home("loaded"), firstKey)
			source.set(secondKey)
			after := n.run(withTurn(n.awaitAsk(""), text))
			awaitFile(t, n.home("loaded"), secondKey)
			if slices.Equal(before.PIDs, after.PIDs) != keepsPID || after.Asks != "" {
				t.Errorf("it went from %+v to %+v", before, after)
			}
		})
	}
}

func TestASecretThatFailsPreflightReachesNoProcess(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, firstKey)
	text := source.reloadable("preflight: " + refuseBadKey)
	before := n.run(text)
	source.set(badKey)
	m := n.ensure(withTurn(n.awaitAsk(""), text))
	s := n.awaitHealth(m, nodeinfo.Critical)
	wantContains(t, s.Message, "preflight", "last output: ***")
	if live := read(n.cfg.Root + "/files/test-pod/live-secrets/key"); live != firstKey+"\n" || s.Asks != "" || !slices.Equal(s.PIDs, before.PIDs) {
		t.Errorf("the file holds %q, and the pod is %+v", live, s)
	}
	source.set(firstKey)
	n.awaitHealth(m, nodeinfo.Passing)
	n.wantUnpublished(firstKey, badKey)
}

func TestAPodWhoseInitFailsOnASecretAsksForTheMendedOne(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, badKey)
	text := source.manifest(idle, "  vet: {launchable_type: exec, command: "+refuseBadKey+"}", "init: [vet]")
	wantContains(t, n.awaitHealth(n.ensure(text), nodeinfo.Critical).Message, "last output: ***")
	source.set(firstKey)
	n.run(withTurn(n.awaitAsk(""), text))
	n.wantUnpublished(firstKey, badKey)
}

func TestASecretThatIsNotTextGoesOnlyIntoItsOwnFile(t *testing.T) {
	t.Parallel()
	n, source := startNode(t, Config{}), newKeySource(t, "\x00\xff"+firstKey)
	wantContains(t, n.awaitHealth(n.ensure(source.manifest(idle)), nodeinfo.Critical).Message, "NUL", "secret_files.key")
	n.run(source.reloadable(""))
	awaitFile(t, n.home("loaded"), "\x00\xff"+firstKey+"\n")
}
