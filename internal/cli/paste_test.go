package cli

import (
	"slices"
	"testing"
)

func TestEveryCommandThatReachesAFleetIsAimed(t *testing.T) {
	t.Setenv("DSFARM_PREFIX", "team")
	root := newRoot()
	local := []string{"agent", "alert", "completion", "consul", "convert", "dev", "help", "logs", "move-pods", "validate", "version"}
	for _, cmd := range root.Commands() {
		aimed := notes(root).Aim("dsfarm "+cmd.Name()) == "dsfarm --prefix=team "+cmd.Name()
		if aimed == slices.Contains(local, cmd.Name()) {
			t.Errorf("%s is aimed: %t", cmd.Name(), aimed)
		}
	}
}
