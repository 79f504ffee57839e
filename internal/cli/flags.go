package cli

import (
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/base/logging"
	"github.com/dsfarm/dsfarm/internal/cli/output"
)

// addOutputFlag gives a command -o, which printer obeys.
func addOutputFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(new(output.Text), "output", "o", "table, json or yaml")
	completeFlag(cmd, "output", string(output.Text), string(output.JSON), string(output.YAML))
}

// printer returns the printer for a command's answer.
func printer(cmd *cobra.Command) *output.Printer {
	format := output.Text
	if flag := cmd.Flags().Lookup("output"); flag != nil {
		format = output.Format(flag.Value.String())
	}
	return output.New(cmd.OutOrStdout(), format).Aimed(consulWords(cmd))
}

// notes returns the printer for warnings and progress, which go to standard error.
func notes(cmd *cobra.Command) *output.Printer {
	return output.New(cmd.ErrOrStderr(), output.Text).Aimed(consulWords(cmd))
}

// logFlags are the flags of a command that runs for long.
type logFlags struct{ format, level string }

func (f *logFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "log-format", "text", "text or json")
	cmd.Flags().StringVar(&f.level, "log-level", "info", "debug, info, warn or error")
}

func (f *logFlags) logger(cmd *cobra.Command) (*logrus.Logger, error) {
	log, err := logging.New(cmd.ErrOrStderr(), f.format, f.level)
	if err != nil {
		return nil, usageError{err}
	}
	return log, nil
}
