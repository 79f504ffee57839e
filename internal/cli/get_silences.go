package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

func newGetSilencesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "silences", Aliases: []string{"silence"},
		Short: "List silences",
		Long:  "List the silences that have not ended. 'dsfarm get alerts' shows which alerts they cover.",
		Example: `  dsfarm get silences
  dsfarm get silences -o json`,
		Args: cobra.NoArgs,
		RunE: runList(getSilences),
	}
	addListFlags(cmd, "a `selector` on target")
	return cmd
}

func getSilences(q listQuery) error {
	state, err := view.Read(q.ctx, q.client, view.Trees(keys.Silences))
	if err != nil {
		return err
	}
	silences := matching(q, api.Silences(state, time.Now()), func(s alertbook.Silence) labels.Set { return labels.Set{"target": s.Target} })
	return printList(q, "silences", silences, func(out *output.Printer, silences []alertbook.Silence) *output.Table {
		table := out.Table("TARGET", "UNTIL", "LEFT", "REASON")
		for _, s := range silences {
			if s.Error != "" {
				table.Row(s.Target, output.Warn("invalid"), "", s.Error)
			} else {
				table.Row(s.Target, s.Until.UTC().Format(time.RFC3339), words.Age(time.Until(s.Until)), s.Reason)
			}
		}
		return table
	})
}
