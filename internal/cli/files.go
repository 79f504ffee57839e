package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const aboutSpecFiles = `A set's id is its id field, else --id, else its file's name without the extension.
A spec with replicas_desired is a replication controller; any other is a daemon set.`

// fileFlags are the flags of a command that reads specs.
type fileFlags struct {
	paths     []string
	id        string
	recursive bool
}

func (f *fileFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "file", "f", nil, "a spec, a folder of .yaml, .yml and .json specs, or - for standard input; may be repeated")
	cmd.Flags().BoolVarP(&f.recursive, "recursive", "R", false, "read the folders inside a folder too")
	cmd.Flags().StringVar(&f.id, "id", "", "the set's id, for one spec that has no id field")
}

// read takes arguments as further paths, which is what a shell makes of -f *.yaml.
func (f *fileFlags) read(cmd *cobra.Command, args []string) (specfile.Found, error) {
	if len(f.paths) == 0 {
		return specfile.Found{}, usagef("%s needs -f and a file, a folder or -", cmd.Name())
	}
	found, err := specfile.Read(specfile.Request{Paths: slices.Concat(f.paths, args), Recursive: f.recursive, Stdin: cmd.InOrStdin(), ID: types.SetID(f.id)})
	if errors.Is(err, specfile.ErrSeveral) {
		err = usageError{err}
	}
	warn(cmd, found.Warnings())
	return found, err
}
