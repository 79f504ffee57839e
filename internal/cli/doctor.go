package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/doctor"
)

func newDoctorCommand() *cobra.Command {
	var configPath string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check Consul, permissions, the farms and the pager",
		Long: `Check Consul, this token's permissions, the store's format, the farms, the sets,
the delivery of alerts and the pager's configuration. It changes nothing and
pages nobody. It exits with 1 if a check fails; a warning is not a failure.`,
		Example: `  dsfarm doctor
  dsfarm doctor --config farm.yaml --token-file farm.token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return atEachSite(cmd, func(s site) error { return runDoctor(s, configPath) })
		},
	}
	cmd.Flags().StringVar(&configPath, "config", "", "a farm.yaml to check, and compare with the running farms")
	addOutputFlag(cmd)
	addDatacentersFlags(cmd, answerSoon)
	return cmd
}

func runDoctor(s site, configPath string) (err error) {
	checks := doctor.Run(s.ctx, s.client, configPath)
	if err := s.ctx.Err(); err != nil {
		return err
	}
	table := s.out.Table()
	var failed []string
	for _, check := range checks {
		table.Row(tinted(check.Result), check.Name, check.Message)
		if check.Result == doctor.Fail {
			failed = append(failed, check.Name)
		}
	}
	if s.out.Structured() {
		err = s.out.Data(checks)
	} else {
		err = table.Print()
	}
	if err == nil && len(failed) > 0 {
		err = fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return err
}
