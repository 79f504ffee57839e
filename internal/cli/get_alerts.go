package cli

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newGetAlertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "alerts [SET]", Aliases: []string{"alert"},
		Short: "List alerts",
		Long: `List the alerts that are open, or resolved and not yet delivered, critical ones
first. 'dsfarm describe SET' says what to do about them.`,
		Example: `  dsfarm get alerts
  dsfarm get alerts -l severity=critical
  dsfarm get alerts ds/logs -o json`,
		Args:              wantArgs(0, 1, "at most one set"),
		ValidArgsFunction: completeArgs(completeSets),
		RunE:              runList(getAlerts),
	}
	addListFlags(cmd, "a `selector` on name, severity, state and silenced")
	return cmd
}

func getAlerts(q listQuery) (err error) {
	ctx, request := q.ctx, view.Trees(keys.Alerts, keys.Farms, keys.Silences)
	var ref types.SetRef
	if q.name != "" {
		ref, err = parseSet(q.name)
		if err != nil {
			return err
		}
		request = request.And(view.Set(ref))
	}
	state, err := view.Read(ctx, q.client, request)
	if err != nil {
		return err
	}
	records := api.Alerts(state)
	if q.name != "" {
		records = alertsOf(records, ref)
		if len(records) == 0 && !state.Mentions(ref) {
			return noSuchSet(ctx, q.client, ref)
		}
	}
	if len(api.Members(state)) == 0 {
		q.notes.Printf("%s no farm is running, so no alert opens or resolves.\n", output.Warn("Warning:"))
	}
	alerts := matching(q, api.WithSilences(records, api.Silences(state, time.Now())), func(r api.Alert) labels.Set {
		return labels.Set{"name": r.Name, "severity": string(r.Severity), "state": alertState(r.Record), "silenced": strconv.FormatBool(r.Silence != nil)}
	})
	return printList(q, "alerts", alerts, alertTable)
}

func alertsOf(records []alertbook.Record, ref types.SetRef) []alertbook.Record {
	return slices.DeleteFunc(records, func(r alertbook.Record) bool { return !r.Concerns(ref) })
}

func alertState(record alertbook.Record) string {
	if record.Resolved {
		return "resolved"
	}
	return "open"
}

func alertTable(out *output.Printer, alerts []api.Alert) *output.Table {
	table := out.Table("NAME", "SEVERITY", "STATE", "AGE", "SENT-TO", "SUMMARY")
	for _, r := range alerts {
		state := alertState(r.Record)
		if r.Silence != nil {
			state += ",silenced"
		}
		table.Row(r.Name, tinted(r.Severity), state, ageOf(r.StartsAt), strings.Join(slices.Sorted(maps.Keys(r.Receipts)), ","), r.Summary)
	}
	return table
}
