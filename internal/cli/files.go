package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const aboutSpecFiles = `A set's id is its id field, else --id, else its file's name without the extension.
A spec with replicas_desired is a replication controller; any other is a daemon set.`

// fileFlags are the flags of a command that reads specs.
type fileFlags struct {
	paths []string
	id    string
}

func (f *fileFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "file", "f", nil, "a spec, a folder of .yaml, .yml and .json specs, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&f.id, "id", "", "the set's id, for one spec that has no id field")
}

// read takes arguments as further paths, which is what a shell makes of -f *.yaml.
func (f *fileFlags) read(cmd *cobra.Command, args []string) ([]specfile.File, error) {
	if len(f.paths) == 0 {
		return nil, usagef("%s needs -f and a file, a folder or -", cmd.Name())
	}
	files, err := specfile.Read(specfile.Request{Paths: slices.Concat(f.paths, args), Stdin: cmd.InOrStdin(), ID: types.SetID(f.id)})
	if errors.Is(err, specfile.ErrSeveral) {
		err = usageError{err}
	}
	return files, err
}

// sets is read for a command that needs every spec to be valid.
func (f *fileFlags) sets(cmd *cobra.Command, args []string) (sets []*fleet.Set, err error) {
	files, err := f.read(cmd, args)
	if err != nil {
		return nil, err
	}
	if err := specfile.Faults(files); err != nil {
		return nil, errors.Join(err, errors.New("nothing was written"))
	}
	for _, file := range files {
		sets = append(sets, file.Set)
	}
	return sets, nil
}
