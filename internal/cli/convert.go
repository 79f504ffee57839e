package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/kube"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newConvertCommand() *cobra.Command {
	var (
		paths []string
		name  string
	)
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Turn Kubernetes' DaemonSets into specs",
		Long: `Turn each Kubernetes DaemonSet in a file, with the ConfigMaps beside it, into a
spec on standard output. Whatever was dropped or changed, or is left for you to do,
is a comment in the spec and a warning. No secret's value is copied.`,
		Example: `  dsfarm convert -f daemonset.yaml -f configmap.yaml > logs.yaml
  helm template logs ./chart | dsfarm convert -f - --name logs > logs.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(paths) == 0 {
				return usagef("convert needs -f and a file, or -")
			}
			var files []kube.File
			for _, path := range slices.Concat(paths, args) {
				file, err := readKubernetesFile(path, cmd.InOrStdin())
				if err != nil {
					return err
				}
				files = append(files, file)
			}
			specs, err := kube.Convert(files, types.SetID(name))
			if err != nil {
				return err
			}
			return printConverted(cmd, specs)
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "a file of Kubernetes' objects in YAML or JSON, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&name, "name", "", "convert only the DaemonSet of this name")
	return cmd
}

func readKubernetesFile(path string, in io.Reader) (kube.File, error) {
	name := "standard input"
	if path != specfile.Stdin {
		file, err := os.Open(path)
		if err != nil {
			return kube.File{}, err
		}
		defer func() { _ = file.Close() }() // it is only read
		name, in = path, file
	}
	data, err := io.ReadAll(io.LimitReader(in, document.MaxBytes+1))
	if len(data) > document.MaxBytes {
		err = fmt.Errorf("%s is over the limit of %d MiB; keep only the DaemonSets and their ConfigMaps", name, document.MaxBytes>>20)
	}
	return kube.File{Name: name, Data: data}, err
}

// printConverted writes the specs as they are, since YAML has spelt out their control characters.
func printConverted(cmd *cobra.Command, specs []kube.Spec) error {
	var (
		text     []byte
		warnings []string
	)
	for i, spec := range specs {
		if i > 0 {
			text = append(text, "---\n"...)
		}
		text = append(text, spec.Text...)
		for _, n := range spec.Notes {
			warnings = append(warnings, fmt.Sprintf("%s: %s: %s", spec.ID, n.Level, n.Text()))
		}
	}
	if len(specs) > 1 {
		warnings = append(warnings, fmt.Sprintf("these are %d specs, and apply takes one to a file; --name %s prints only the first", len(specs), specs[0].ID))
	}
	_, err := cmd.OutOrStdout().Write(text)
	warn(cmd, warnings)
	return err
}
