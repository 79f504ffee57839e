package cli

import (
	"strings"
	"testing"
)

func TestTheAgentChecksDSFARMNODEUnlessGivenTheFlag(t *testing.T) {
	t.Setenv("DSFARM_NODE", "../x")
	// The last mistake that is looked for shows that the name has passed.
	for flags, want := range map[string]string{"": "DSFARM_NODE: ", "--node web1": `--label "web"`} {
		cmd := newAgentCommand()
		cmd.SilenceErrors, cmd.SilenceUsage = true, true
		cmd.SetArgs(append(strings.Fields(flags), "--root", t.TempDir(), "--label", "web"))
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q: %v, and not %q", flags, err, want)
		}
	}
}
