package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// validation is the JSON of validate.
type validation struct {
	Files     []validatedFile     `json:"files"`
	Conflicts []forecast.Conflict `json:"conflicts"`
	// Warnings are those about no one file.
	Warnings []string `json:"warnings"`
}

func (v validation) warningCount() int {
	count := len(v.Warnings)
	for _, f := range v.Files {
		count += len(f.Warnings)
	}
	return count
}

type validatedFile struct {
	Path     string         `json:"path"`
	Valid    bool           `json:"valid"`
	Error    string         `json:"error,omitempty"`
	Name     string         `json:"name,omitempty"`
	PodID    types.PodID    `json:"pod_id,omitempty"`
	Revision types.Revision `json:"revision,omitempty"`
	Selects  string         `json:"selects,omitempty"`
	Warnings []string       `json:"warnings"`
}

func newValidateCommand() *cobra.Command {
	var (
		flags  fileFlags
		strict bool
	)
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check specs, without Consul",
		Long: `Check specs as a farm would, and point out those that could want one pod on the
same node. It fails if any spec is invalid; with --strict, warnings fail it too.
Overlaps never do.

` + aboutSpecFiles,
		Example: `  dsfarm validate -f logs.yaml
  dsfarm validate -R -f specs/ --strict`,
		RunE: func(cmd *cobra.Command, args []string) error {
			found, err := flags.read(cmd, args)
			if err != nil {
				return err
			}
			v := validate(found)
			if err := printValidation(printer(cmd), v); err != nil {
				return err
			}
			if err := specfile.Faults(found.Files); err != nil || !strict || v.warningCount() == 0 {
				return err
			}
			return fmt.Errorf("--strict allows no warning, and found %d", v.warningCount())
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	flags.register(cmd)
	addOutputFlag(cmd)
	return cmd
}

func validate(found specfile.Found) (v validation) {
	var sets []*fleet.Set
	for _, file := range found.Files {
		result := validatedFile{Path: file.Path, Valid: file.Err == nil, Warnings: []string{}}
		if set := file.Set; result.Valid {
			result.Name, result.PodID, result.Revision = set.Ref.String(), set.Spec.Manifest.ID, set.Blueprint.Revision
			result.Selects, result.Warnings = plan.Selection(set.Spec), append(result.Warnings, set.Spec.Warnings...)
			sets = append(sets, set)
		} else {
			result.Error = file.Err.Error()
		}
		v.Files = append(v.Files, result)
	}
	for i, file := range found.Files {
		if file.Err != nil {
			continue
		}
		if cycle := forecast.Cycle(file.Set, sets); cycle != nil {
			v.Files[i].Warnings = append(v.Files[i].Warnings, plan.CycleAdvice(cycle))
		}
	}
	v.Conflicts, v.Warnings = forecast.Overlaps(sets), found.Warnings()
	return v
}

func printValidation(p *output.Printer, v validation) error {
	if p.Structured() {
		return p.Data(v)
	}
	for _, f := range v.Files {
		if f.Valid {
			p.Printf("%s: %s is %s: pod %s at revision %s, selecting %s\n", f.Path, f.Name, output.Good("valid"), f.PodID, f.Revision, f.Selects)
		}
		for _, warning := range f.Warnings {
			p.Printf("  %s: %s\n", output.Warn("warning"), warning)
		}
	}
	var remarks []string
	for _, c := range v.Conflicts {
		remarks = append(remarks, conflictRemark(p, c))
	}
	printRemarks(p, remarks)
	return nil
}
