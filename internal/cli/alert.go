package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/doctor"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

func newAlertCommand() *cobra.Command {
	return parentOf(&cobra.Command{
		Use:     "alert",
		Short:   "Send a test page",
		Example: "  dsfarm alert test --config farm.yaml",
	}, newAlertTestCommand())
}

func newAlertTestCommand() *cobra.Command {
	var (
		configPath string
		drill      doctor.Drill
	)
	cmd := &cobra.Command{
		Use:   "test --config FILE",
		Short: "Send a test page to every sender, and resolve it",
		Long: `Send a real page to every sender in a farm.yaml, and resolve it. It needs no Consul.

A pager may not ring for a page that resolves at once. To test the whole way to a
phone, keep it open with --resolve-after. Ctrl-C resolves it early.`,
		Example: `  dsfarm alert test --config farm.yaml
  dsfarm alert test --config farm.yaml --severity warning --resolve-after 2m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case configPath == "":
				return usagef("--config is required: name the farms' farm.yaml")
			case drill.Severity != alerting.Critical && drill.Severity != alerting.Warning:
				return usagef("--severity is %q; use critical or warning", drill.Severity)
			case drill.OpenFor < 0:
				return usagef("--resolve-after cannot be negative")
			}
			file, err := farmconfig.Load(configPath)
			if err != nil {
				return err
			} else if len(file.Senders) == 0 {
				return fmt.Errorf("%s names no pager; add one under alerts", configPath)
			}
			drill.URL = file.ExternalURL
			drill.Source, _ = os.Hostname() // a page needs no source
			if drill.OpenFor > 0 {
				notes(cmd).Printf("Paging now. The page resolves in %s, or at Ctrl-C.\n", drill.OpenFor)
			}
			return printOutcomes(printer(cmd), drill.Run(cmd.Context(), file.Senders))
		},
	}
	cmd.Flags().StringVar(&configPath, "config", "", "farm.yaml, which says where alerts go (required)")
	cmd.Flags().StringVar((*string)(&drill.Severity), "severity", string(alerting.Critical), "critical or warning")
	cmd.Flags().DurationVar(&drill.OpenFor, "resolve-after", 0, "how long the page stays open")
	completeFlag(cmd, "severity", string(alerting.Critical), string(alerting.Warning))
	addOutputFlag(cmd)
	return cmd
}

func printOutcomes(out *output.Printer, outcomes []doctor.Outcome) (err error) {
	if slices.ContainsFunc(outcomes, func(o doctor.Outcome) bool { return !o.Resolved }) {
		err = errors.New("the test failed")
	}
	if out.Structured() {
		return errors.Join(err, out.Data(outcomes))
	}
	table := out.Table()
	for _, o := range outcomes {
		switch {
		case o.Resolved:
			table.Row(tinted(doctor.OK), o.Sender, "paged and resolved")
		case o.Triggered:
			table.Row(tinted(doctor.Fail), o.Sender, "paged, but you must resolve it by hand: "+o.Error)
		default:
			table.Row(tinted(doctor.Fail), o.Sender, o.Error)
		}
	}
	return errors.Join(err, table.Print())
}
