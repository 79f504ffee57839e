package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
)

// site is where a command does its work once, and where that prints.
type site struct {
	cmd *cobra.Command
	// ctx also ends if the datacenter is given up.
	ctx    context.Context
	client *consul.Client
	// out takes the answer, notes the warnings, and progress what must be seen at once.
	out, notes, progress *output.Printer
	// datacenter is empty without --datacenters.
	datacenter string
}

// job is a command's work at one site. With --datacenters, several run at once.
type job func(site) error

// atEachSite runs a job at the one Consul that the flags name, or in each of --datacenters.
func atEachSite(cmd *cobra.Command, run job) error {
	if !cmd.Flags().Changed(datacentersFlag) {
		s, err := onlySite(cmd)
		if err != nil {
			return err
		}
		return run(s)
	}
	f, err := newFederation(cmd)
	if err != nil {
		return err
	}
	return f.atOnce(run)
}

func onlySite(cmd *cobra.Command) (site, error) {
	client, err := connect(cmd)
	s := site{cmd: cmd, ctx: cmd.Context(), client: client, out: printer(cmd), notes: notes(cmd), progress: printer(cmd)}
	if s.out.Structured() {
		s.progress = s.notes
	}
	return s, err
}

func (s site) interrupted() bool { return s.cmd.Context().Err() != nil }

func (s site) warn(warnings []string) {
	for _, warning := range warnings {
		s.notes.Printf("dsfarm: warning: %s\n", warning)
	}
}
