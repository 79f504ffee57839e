package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/changelog"
	"github.com/dsfarm/dsfarm/internal/store/keys"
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
	// By and Command are absent unless the command line brought the revision.
	By      *changelog.Author `json:"by,omitempty"`
	Command string            `json:"command,omitempty"`
	// Diff is from the revision listed before. It is there only on request.
	Diff string `json:"diff,omitempty"`
}

func newRolloutHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history SET",
		Short: "List a set's last ten revisions, oldest first, and who made them",
		Example: `  dsfarm rollout history ds/logs
  dsfarm rollout history rc/app -o json
  dsfarm rollout history ds/logs --diff`,
	}
	diff := cmd.Flags().Bool("diff", false, "show how each manifest differs from the one before, config and env included")
	readsSet(cmd, func(client *consul.Client, ref types.SetRef) error {
		past, err := view.LoadHistory(cmd.Context(), client, ref)
		if err == nil && len(past.State.History) == 0 {
			err = mustExist(cmd.Context(), client, object{Set: ref})
		}
		if err != nil {
			return err
		}
		log, err := client.Get(cmd.Context(), keys.Changes.Set(ref))
		if err != nil {
			return err
		}
		out, revisions := printer(cmd).Verbatim(), pastRevisions(past, changelog.Parse(log.Value), *diff)
		if err := printList(listQuery{site: site{out: out, notes: notes(cmd)}}, "revisions yet", revisions, revisionTable); err != nil || out.Structured() {
			return err
		}
		for _, r := range revisions {
			if r.Diff != "" {
				out.Printf("\n")
				printDiff(out, r.Diff)
			}
		}
		return nil
	})
	addOutputFlag(cmd)
	return cmd
}

func pastRevisions(folder *setstate.Folder, records []changelog.Record, diffs bool) (revisions []pastRevision) {
	var before *blueprint.Blueprint
	state := folder.State
	for _, past := range state.History {
		r := pastRevision{
			Revision: past.Revision, Since: past.Since, Current: past.Revision == state.Current(), Good: past.Good,
			LastGood: past.Revision == state.Rollout.Good, RolledBack: past.Revision == state.Rollout.Failed,
		}
		if record, ok := changelog.Brought(records, past.Revision, past.Index); ok {
			r.By, r.Command = &record.Author, record.Command
		}
		if stored := folder.Blueprints[past.Revision]; diffs && stored != nil {
			if before != nil {
				r.Diff = admin.ManifestDiff(before, stored)
			}
			before = stored
		}
		revisions = append(revisions, r)
	}
	return revisions
}

func revisionTable(out *output.Printer, revisions []pastRevision) *output.Table {
	table := out.Table("REVISION", "SINCE", "AGE", "CURRENT", "OUTCOME", "BY", "CAUSE")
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
		by, cause := "", ""
		if r.By != nil {
			by, cause = fmt.Sprintf("%s (%s)", r.By, r.Command), r.By.Cause
		}
		table.Row(r.Revision, r.Since.UTC().Format(time.RFC3339), ageOf(r.Since), current, outcome, by, cause)
	}
	return table
}
