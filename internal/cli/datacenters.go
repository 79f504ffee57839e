package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/datacenters"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
)

const (
	datacentersFlag   = "datacenters"
	answerTimeoutFlag = "answer-timeout"

	// The defaults of --answer-timeout. A command that waits outlasts an election.
	answerSoon       = 10 * time.Second
	answerEventually = 30 * time.Second

	// sharedConnections leaves room, among the 200 that Consul allows one address, for a
	// probe of each datacenter.
	sharedConnections = 128
)

// addDatacentersFlags gives a command the flags that atEachSite obeys.
func addDatacentersFlags(cmd *cobra.Command, answerTimeout time.Duration) {
	cmd.Flags().String(datacentersFlag, "", "the `names` of Consul datacenters to do this in, as in east,west, or all")
	cmd.Flags().Duration(answerTimeoutFlag, answerTimeout, "with --datacenters: how long one may give no answer before it is given up")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return needDatacenters(cmd, answerTimeoutFlag) }
}

// needDatacenters refuses flags that would do nothing.
func needDatacenters(cmd *cobra.Command, flags ...string) error {
	for _, flag := range flags {
		if cmd.Flags().Changed(flag) && !cmd.Flags().Changed(datacentersFlag) {
			return usagef("--%s goes with --datacenters", flag)
		}
	}
	return nil
}

// federation is the datacenters of one command, in order.
type federation struct {
	cmd   *cobra.Command
	names []string
	// all is set if the names are Consul's, and not the operator's.
	all           bool
	config        consul.Config
	answerTimeout time.Duration
}

func newFederation(cmd *cobra.Command) (f federation, err error) {
	f.cmd = cmd
	text, _ := cmd.Flags().GetString(datacentersFlag) // addDatacentersFlags gave it both
	f.answerTimeout, _ = cmd.Flags().GetDuration(answerTimeoutFlag)
	f.config, err = consulConfig(cmd)
	switch {
	case err != nil:
		return f, err
	case f.config.Datacenter != "":
		return f, usagef("give --datacenter or --datacenters, but not both")
	case f.answerTimeout < time.Second:
		return f, usagef("--answer-timeout is %s; give 1s or more", f.answerTimeout)
	}
	f.names, err = datacenters.Parse(text)
	if err != nil {
		return f, usagef("--datacenters: %w", err)
	}
	if f.all = f.names == nil; f.all {
		if f.names, err = f.known(); err == nil {
			f.names, err = datacenters.Order(f.names)
		}
	}
	return f, err
}

// known returns the datacenters that Consul has heard of, the nearest first.
func (f federation) known() ([]string, error) {
	client, err := consul.New(f.config)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(f.cmd.Context(), f.answerTimeout)
	defer cancel()
	return client.Datacenters(ctx)
}

// answer is how a job ended in one datacenter. With -o, a command prints one for each.
type answer struct {
	Datacenter string `json:"datacenter"`
	ExitCode   int    `json:"exit_code"`
	Error      string `json:"error,omitempty"`
	// Result is what the command prints without --datacenters, or null.
	Result any `json:"result"`

	part output.Part
	err  error
}

// visit runs a job in one datacenter, for as long as that answers.
func (f federation) visit(name string, run job) *answer {
	a := &answer{Datacenter: name}
	s := site{cmd: f.cmd, datacenter: name, out: printer(f.cmd).Into(&a.part, name), notes: notes(f.cmd).For(name), progress: printer(f.cmd).For(name)}
	if s.out.Structured() {
		s.progress = s.notes
	}
	a.err = f.runAt(s, run)
	a.Result = a.part.Data
	switch {
	case a.err != nil && s.interrupted():
		a.ExitCode, a.Error = exitInterrupted, "interrupted"
	case a.err != nil:
		a.ExitCode, a.Error = exitCode(a.err), s.notes.Aim(a.err.Error())
	}
	return a
}

func (f federation) runAt(s site, run job) (err error) {
	config := f.config
	config.Datacenter = s.datacenter
	s.client, err = consul.New(config)
	if err != nil {
		return err
	}
	defer s.client.Close()
	s.client.LimitConnections(sharedConnections / len(f.names))
	probe, err := consul.New(config)
	if err != nil {
		return err
	}
	defer probe.Close()
	return datacenters.WhileAnswering(f.cmd.Context(), probe, f.answerTimeout, func(ctx context.Context) error {
		s.ctx = ctx
		return run(s)
	})
}
