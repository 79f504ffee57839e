package cli

import (
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
)

func newEnableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enable SET...",
		Short: "Let disabled sets change their pods again",
		Long:  "Set disabled: false. The set catches up with all that changed while it was disabled.",
		Example: `  dsfarm enable ds/logs --dry-run
  dsfarm enable ds/logs`,
	}
	addForceContentionFlag(cmd)
	return writesSets(cmd, admin.Operator.Enable)
}

func newDisableCommand() *cobra.Command {
	return writesSets(&cobra.Command{
		Use:   "disable SET...",
		Short: "Stop sets from changing their pods, which keep running",
		Long:  "Set disabled: true. The set's pods keep running, and none is added, updated or removed.",
		Example: `  dsfarm disable ds/logs
  dsfarm disable ds/logs rc/app`,
	}, admin.Operator.Disable)
}
