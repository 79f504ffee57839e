package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// pastRevision is one item of the JSON of `rollout history`.
type pastRevision struct {
	Revision types.Revision `json:"revision"`
	Since    time.Time      `json:"since"`
	// Current is the revision in the last valid spec that a farm saw.
	Current    bool `json:"current"`
	Good       bool `json:"good"`
	LastGood   bool `json:"last_good"`
	RolledBack bool `json:"rolled_back"`
}

func newRolloutHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history SET",
		Short: "List a set's last ten revisions, oldest first",
		Example: `  dsfarm rollout history ds/logs
  dsfarm rollout history rc/app -o json`,
	}
	readsSet(cmd, func(client *consul.Client, ref types.SetRef) error {
		past, err := view.LoadHistory(cmd.Context(), client, ref)
		if err == nil && len(past.State.History) == 0 {
			err = mustExist(cmd.Context(), client, object{Set: ref})
		}
		if err != nil {
			return err
		}
		return printList(listQuery{cmd: cmd, out: printer(cmd)}, "revisions yet", pastRevisions(past.State), revisionTable)
	})
	addOutputFlag(cmd)
	return cmd
}

func pastRevisions(state setstate.State) (revisions []pastRevision) {
	for _, past := range state.History {
		revisions = append(revisions, pastRevision{
			Revision: past.Revision, Since: past.Since, Current: past.Revision == state.Current(), Good: past.Good,
			LastGood: past.Revision == state.Rollout.Good, RolledBack: past.Revision == state.Rollout.Failed,
		})
	}
	return revisions
}

func revisionTable(out *output.Printer, revisions []pastRevision) *output.Table {
	table := out.Table("REVISION", "SINCE", "AGE", "CURRENT", "OUTCOME")
	for _, r := range revisions {
		current, outcome := "", output.Plain("never rolled out")
		switch {
		case r.RolledBack:
			outcome = output.Bad("rolled back")
		case r.LastGood:
			outcome = output.Good("last good")
		case r.Good:
			outcome = output.Plain("good")
		case r.Current:
			outcome = output.Warn("not rolled out yet")
		}
		if r.Current {
			current = "yes"
		}
		table.Row(r.Revision, r.Since.UTC().Format(time.RFC3339), ageOf(r.Since), current, outcome)
	}
	return table
}
