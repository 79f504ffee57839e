package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/cli/output"
)

// atOnce runs a job in every datacenter at the same time.
func (f federation) atOnce(run job) error {
	arrivals := make(chan *answer, len(f.names))
	for _, name := range f.names {
		go func() { arrivals <- f.visit(name, run) }()
	}
	var (
		answers []*answer
		printed error
	)
	joiner := printer(f.cmd).Joiner()
	for len(answers) < len(f.names) {
		batch := f.sorted(gather(arrivals, len(f.names)-len(answers)))
		answers = append(answers, batch...)
		var parts []*output.Part
		for _, a := range batch {
			if a.ExitCode == exitUsage {
				return a.err
			}
			parts = append(parts, &a.part)
		}
		// A write that is under way elsewhere must finish, even if nothing can be printed.
		printed = errors.Join(printed, joiner.Print(parts...))
		for _, a := range batch {
			if a.err != nil && a.ExitCode != exitInterrupted {
				notes(f.cmd).For(a.Datacenter).Printf("%s\n", output.Lines(a.Error))
			}
		}
	}
	if err := errors.Join(printed, f.printData(f.sorted(answers))); err != nil {
		return err
	}
	if err := f.cmd.Context().Err(); err != nil {
		return err
	}
	return f.withRetry(verdictOf(answers), answers)
}

// withRetry adds, to the error of a command that writes, how to finish where it failed.
func (f federation) withRetry(verdict error, answers []*answer) error {
	dryRun, err := f.cmd.Flags().GetBool("dry-run")
	writes, failed := err == nil && !dryRun, endedWith(exitFailed, answers)
	if !writes || len(failed) == 0 {
		return verdict
	}
	return fmt.Errorf("%w\nTo go on:\n  %s", verdict, f.command(failed, ownWords(f.cmd)...))
}

func endedWith(code int, answers []*answer) (names []string) {
	for _, a := range answers {
		if a.ExitCode == code {
			names = append(names, a.Datacenter)
		}
	}
	return names
}

// gatherFor is how long an answer waits for others, so that they print in order.
const gatherFor = time.Second

// gather returns the next answer, and those that follow it closely.
func gather(arrivals <-chan *answer, left int) []*answer {
	batch, enough := []*answer{<-arrivals}, time.After(gatherFor)
	for len(batch) < left {
		select {
		case a := <-arrivals:
			batch = append(batch, a)
		case <-enough:
			return batch
		}
	}
	return batch
}

func (f federation) sorted(answers []*answer) []*answer {
	slices.SortFunc(answers, func(a, b *answer) int {
		return slices.Index(f.names, a.Datacenter) - slices.Index(f.names, b.Datacenter)
	})
	return answers
}

func (f federation) printData(answers []*answer) error {
	if out := printer(f.cmd); out.Structured() {
		return out.Data(answers)
	}
	return nil
}

// verdictOf names the datacenters that did not succeed, with the gravest of their codes.
func verdictOf(answers []*answer) error {
	var parts []string
	code := exitOK
	for _, kind := range []struct {
		code int
		what string
	}{
		{exitFailed, "failed"}, {exitTimedOut, "timed out"}, {exitRefused, "refused"}, {exitNotFound, "not found"}, {exitChanges, "changes"},
	} {
		if names := endedWith(kind.code, answers); len(names) > 0 {
			code, parts = cmp.Or(code, kind.code), append(parts, fmt.Sprintf("%s in %s", kind.what, words.All(names)))
		}
	}
	if code == exitOK {
		return nil
	}
	return codedError{errors.New(strings.Join(parts, "; ")), code}
}
