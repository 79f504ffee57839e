package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/datacenters"
	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/fleet"
)

// releaseFlags are the flags of an apply that goes through datacenters in order.
type releaseFlags struct{ bake, timeout time.Duration }

func (f *releaseFlags) register(cmd *cobra.Command) {
	addDatacentersFlags(cmd, answerEventually)
	cmd.Flags().DurationVar(&f.bake, "bake", 0, "with --datacenters: how long the sets must stay well in each, once they have converged")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "with --datacenters: how long each has to converge; 0 is for ever")
}

func (f *releaseFlags) check(cmd *cobra.Command) error {
	if f.bake < 0 || f.timeout < 0 {
		return usagef("--bake and --timeout cannot be negative")
	}
	return needDatacenters(cmd, "bake", "timeout")
}

// release is one apply that goes through datacenters in order.
type release struct {
	releaseFlags
	operator  admin.Operator
	sets      []*fleet.Set
	source    admin.Source
	fromStdin bool
	reached   []datacenters.Reached
}

// releaseResult is apply's JSON for one datacenter.
type releaseResult struct {
	*admin.Outcome
	Standings []wait.Standing `json:"standings"`
}

func runRelease(cmd *cobra.Command, o admin.Operator, flags releaseFlags, specs applyFlags, sets []*fleet.Set) error {
	f, err := newFederation(cmd)
	if err != nil {
		return err
	}
	known, err := f.known()
	if err != nil {
		return err
	}
	for _, name := range f.names {
		if !slices.Contains(known, name) {
			return notFoundf("nothing was written, because Consul knows no datacenter %s; it knows %s", name, words.All(known))
		}
	}
	r := &release{releaseFlags: flags, operator: o, sets: sets, source: specs.source, fromStdin: slices.Contains(specs.paths, specfile.Stdin)}
	var (
		answers []*answer
		stopped *answer
	)
	for _, name := range f.names {
		if stopped != nil {
			answers = append(answers, &answer{Datacenter: name, ExitCode: exitFailed, Error: "not reached"})
			continue
		}
		a := f.visit(name, r.run)
		if answers = append(answers, a); a.err != nil {
			stopped = a
		}
	}
	if err := f.printData(answers); err != nil || stopped == nil {
		return err
	}
	if stopped.ExitCode == exitInterrupted {
		// An interrupt is otherwise silent, and this one leaves work to do.
		notes(cmd).Printf("dsfarm: %s\n", output.Lines(r.advice(f, stopped)))
		return cmd.Context().Err()
	}
	return codedError{errors.New(r.advice(f, stopped)), stopped.ExitCode}
}

// run applies the specs in one datacenter, and returns once they may go on to the next.
func (r *release) run(s site) error {
	result, err := r.store(s)
	if result.Outcome != nil && s.out.Structured() {
		err = errors.Join(err, s.out.Data(result))
	}
	if err != nil {
		return err
	}
	trial, err := datacenters.NewTrial(s.ctx, s.client, r.sets, r.timeout, func(line string) { s.progress.Printf("%s\n", line) })
	if err != nil {
		return err
	}
	defer func() { result.Standings = trial.Standings }()
	if err := trial.Converge(s.ctx); err != nil {
		return trialError(err)
	}
	for _, standing := range trial.Standings {
		if standing.Status.Available == 0 {
			s.warn([]string{standing.Name + " has no pod available here, so this datacenter proves nothing about it"})
		}
	}
	if r.bake == 0 || len(trial.Standings) == 0 {
		return nil
	}
	return trialError(trial.Bake(s.ctx, r.bake))
}

// store applies the specs, and notes the way back if they may have been written.
func (r *release) store(s site) (*releaseResult, error) {
	o, result := r.operator, &releaseResult{Standings: []wait.Standing{}}
	o.Client = s.client
	reached := datacenters.Reached{Datacenter: s.datacenter}
	for _, set := range r.sets {
		way, err := o.WayBack(s.ctx, set)
		if err != nil {
			return result, err
		}
		reached.Ways = append(reached.Ways, way)
	}
	outcome, err := o.Apply(s.ctx, r.sets, r.source)
	if _, unsure := errors.AsType[admin.Unfinished](err); err == nil || unsure {
		reached.Outcome = outcome
		r.reached = append(r.reached, reached)
	}
	if result.Outcome = outcome; outcome != nil {
		s.warn(outcome.Warnings)
		if !s.out.Structured() {
			s.out = s.progress
			err = errors.Join(err, printOutcome(s, outcome, false))
		}
	}
	return result, withExitCode(s, err)
}

func trialError(err error) error {
	if failure, ok := errors.AsType[datacenters.Failure](err); ok {
		err = fmt.Errorf("%w%s", err, problemText(failure.Standing))
	}
	if errors.Is(err, wait.ErrTimedOut) {
		return timedOutf("%w", err)
	}
	return err
}

// advice says where a release stopped, and how to go on or back.
func (r *release) advice(f federation, stopped *answer) string {
	at := slices.Index(f.names, stopped.Datacenter)
	lines := []string{fmt.Sprintf("stopped in %s: %s", stopped.Datacenter, stopped.Error)}
	if _, unsure := errors.AsType[admin.Unfinished](stopped.err); unsure {
		lines = append(lines, fmt.Sprintf("The write may still land when %s answers again. It cannot replace a later change.", stopped.Datacenter))
	}
	if at > 0 {
		lines = append(lines, "Done: "+words.All(f.names[:at]))
	}
	if at+1 < len(f.names) {
		lines = append(lines, "Not reached: "+words.All(f.names[at+1:]))
	}
	failure, failed := errors.AsType[datacenters.Failure](stopped.err)
	again := "To go on"
	if stopped.ExitCode != exitInterrupted {
		again += ", once that is mended"
	}
	if r.fromStdin {
		again += ", with the spec on standard input"
	}
	lines = append(lines, again+":", "  "+f.command(f.names, ownWords(f.cmd)...))
	// Only a fault that says nothing about the release is a reason to pass a datacenter by.
	blameless := stopped.ExitCode == exitFailed && !failed && !errors.Is(stopped.err, datacenters.ErrReplaced)
	if blameless && at > 0 && at+1 < len(f.names) {
		others := slices.Concat(f.names[:at], f.names[at+1:])
		lines = append(lines, fmt.Sprintf("To go on without %s:", stopped.Datacenter), "  "+f.command(others, ownWords(f.cmd)...))
	}
	return strings.Join(append(lines, undoAdvice(f, datacenters.Undoings(r.reached, failure.Standing.Name))...), "\n")
}

func undoAdvice(f federation, undoings []datacenters.Undoing) (lines []string) {
	if len(undoings) > 0 {
		lines = []string{"To undo:"}
	}
	for _, u := range undoings {
		switch {
		case u.Delete:
			lines = append(lines, "  "+f.command(u.Datacenters, "delete", u.Set.String()))
		case u.To != "":
			lines = append(lines, "  "+f.command(u.Datacenters, "rollout", "undo", u.Set.String(), "--to="+string(u.To)))
		default:
			lines = append(lines, fmt.Sprintf("  # %s in %s: apply the earlier files; deleting the set would also stop any pods that ran before", u.Set, words.All(u.Datacenters)))
		}
	}
	return lines
}
