package cli

import (
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/cli/demo"
)

func newDevCommand() *cobra.Command {
	var logFlags logFlags
	cfg := demo.Config{Version: version}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run Consul, a farm and an example fleet on this machine",
		Long: `Run Consul, a farm and a small example fleet on loopback, and print commands to
try. Nothing is kept: Ctrl-C stops it all and deletes its files.`,
		Example: `  dsfarm dev
  dsfarm dev --consul-binary ./consul --consul-port 18500 --listen 127.0.0.1:18585`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := refuseConsulFlags(cmd, "it starts a Consul of its own; see --consul-port"); err != nil {
				return err
			}
			cfg.Log, err = logFlags.logger(cmd)
			if err != nil {
				return err
			}
			cfg.Out = cmd.OutOrStdout()
			return demo.Run(cmd.Context(), cfg)
		},
	}
	cmd.Flags().StringVar(&cfg.ConsulBinary, "consul-binary", "", "the consul program (default: the one on PATH)")
	cmd.Flags().IntVar(&cfg.ConsulPort, "consul-port", 8500, "port for Consul's HTTP API; 0 picks a free one")
	cmd.Flags().StringVar(&cfg.Listen, "listen", "127.0.0.1:8585", "address for the farm's pages")
	logFlags.register(cmd)
	return cmd
}
