package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/store/cluster"
)

// version is set by the linker.
var version = "dev"

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  dsfarm version\n  dsfarm version -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := printer(cmd)
			if !out.Structured() {
				out.Printf("dsfarm %s\n", version)
				return nil
			}
			return out.Data(struct {
				Version  string `json:"version"`
				Format   int    `json:"format"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version, cluster.Format, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH})
		},
	}
	addOutputFlag(cmd)
	return cmd
}
