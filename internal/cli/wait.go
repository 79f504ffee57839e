package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// theFarm is the argument of wait that stands for any farm.
const theFarm = "farm"

func newWaitCommand() *cobra.Command {
	var options wait.Options
	var minAvailable string
	cmd := &cobra.Command{
		Use:   "wait SET | node/NAME | farm",
		Short: "Wait until a set has converged, a node is ready or a farm runs",
		Long: `Wait until a set has converged, a node is ready, or some farm is running.

A set has converged once a live farm has seen its current spec, and its pod is
current and available on every node that is neither held back nor down. Those
nodes are named, and --min-available counts them too. A set that is degraded has
not converged. At the timeout, wait says where things stood and exits with 4.`,
		Example: `  dsfarm apply -f logs.yaml && dsfarm wait ds/logs --timeout 10m
  dsfarm wait ds/logs --min-available 95%
  dsfarm wait node/web7
  dsfarm wait farm --timeout 30s`,
		Args: wantArgs(1, 1, "one set, node or the word farm"),
		ValidArgsFunction: completeArgs(func(ctx context.Context, client *consul.Client, typed string) []string {
			return append(completeObjects(ctx, client, typed), theFarm)
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			var (
				o   object
				err error
			)
			if args[0] != theFarm {
				if o, err = parseObject(args[0]); err != nil {
					return err
				}
			}
			if cmd.Flags().Changed("min-available") {
				options.MinAvailable, err = spec.ParseAmount(minAvailable)
				if err != nil || o.Set.ID == "" {
					return usagef("--min-available is for a set, and takes a count such as 3 or a percentage such as 95%%")
				}
			}
			return atEachSite(cmd, func(s site) error { return waitingFor(s.client, o).run(s, options, nil) })
		},
	}
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 5*time.Minute, "how long to wait; 0 is for ever")
	cmd.Flags().StringVar(&minAvailable, "min-available", "", "the count or percentage of a set's pods that must be available, with nodes that are down or held back counted in")
	addOutputFlag(cmd)
	addDatacentersFlags(cmd, answerEventually)
	return cmd
}

// waiting is what wait and rollout status share.
type waiting struct {
	name string
	set  types.SetRef
	look wait.Look
}

// waitingFor takes the zero object for any farm.
func waitingFor(client *consul.Client, o object) waiting {
	switch {
	case o.Node != "":
		return waiting{name: o.String(), look: wait.Node(client, o.Node)}
	case o.Set.ID != "":
		return waiting{name: o.String(), set: o.Set, look: wait.Set(client, o.Set)}
	default:
		return waiting{name: theFarm, look: wait.Farm(client)}
	}
}

// run shows progress on a terminal, and otherwise tells onChange, if set.
func (w waiting) run(s site, options wait.Options, onChange func(wait.Standing)) error {
	if options.Timeout < 0 {
		return usagef("--timeout cannot be negative")
	}
	out, screen := s.out, s.notes
	live, told := screen.Live(), ""
	options.Report = func(now wait.Standing) {
		if onChange == nil || out.Terminal() && screen.Terminal() {
			live.Show(progressLines(now)...)
		} else if !now.Ready && now.Summary != told {
			onChange(now)
		}
		told = now.Summary
	}
	last, err := wait.Until(s.ctx, w.name, w.look, options)
	switch {
	case s.ctx.Err() != nil:
		return err // the progress stays on the screen
	case errors.Is(err, wait.ErrNoSet):
		live.Show()
		return noSuchSet(s.ctx, s.client, w.set)
	case errors.Is(err, wait.ErrTimedOut):
		err = timedOutf("timed out after %s. %s: %s%s", options.Timeout, last.Name, last.Summary, problemText(last))
	case errors.Is(err, wait.ErrStuck):
		err = fmt.Errorf("%w. %s: %s%s", err, last.Name, last.Summary, problemText(last))
	}
	live.Show()
	if out.Structured() && !errors.Is(err, consul.ErrDenied) {
		return errors.Join(err, out.Data(last))
	} else if err != nil {
		return err
	}
	out.Printf("%s: %s\n", last.Name, output.Good(last.Summary))
	table := out.Table()
	for _, verdict := range last.LeftOut {
		table.Row(verdict.Node, tinted(verdict.Reason), verdict.Detail)
	}
	if last.Status != nil && last.Status.Desired == 0 {
		printStatusProblems(s.notes, last.Status.Problems)
	}
	return printSection(out, "Left out", len(last.LeftOut), table)
}

func problemText(standing wait.Standing) (text string) {
	for _, problem := range problemsOf(standing) {
		text += "\n  " + words.Safe(fmt.Sprintf("%s: %s", problem.Reason, problem.Message))
	}
	return text
}

func problemsOf(standing wait.Standing) []status.Problem {
	if standing.Status == nil {
		return nil
	}
	return standing.Status.Problems
}
