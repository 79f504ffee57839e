package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newRolloutStatusCommand() *cobra.Command {
	options := wait.Options{UntilStuck: true}
	cmd := &cobra.Command{
		Use:   "status SET",
		Short: "Follow a rollout to its end",
		Long: `Follow a rollout: redrawn on a terminal, and otherwise a line for each change.

It exits with 0 once the set has converged, and with 1 if the set is stalled,
rolled back, frozen, invalid or disabled, if it is degraded with no new pod left
to wait for, or if all that is left is held or contended. It follows a paused
rollout until that goes on. Ctrl-C stops only the watching.`,
		Example: `  dsfarm rollout status ds/logs
  dsfarm rollout status rc/app --timeout 30m || dsfarm rollout undo rc/app`,
		Args:              wantArgs(1, 1, "one set, such as ds/logs"),
		ValidArgsFunction: completeArgs(completeSets),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := parseSet(args[0])
			if err != nil {
				return err
			}
			return atEachSite(cmd, func(s site) error { return followRollout(s, ref, options) })
		},
	}
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 0, "how long to follow it; 0 is for ever")
	addOutputFlag(cmd)
	addDatacentersFlags(cmd, answerEventually)
	return cmd
}

func followRollout(s site, ref types.SetRef, options wait.Options) error {
	return waitingFor(s.client, object{Set: ref}).run(s, options, func(now wait.Standing) {
		s.progress.Printf("%s %s: %s\n", time.Now().Format(time.TimeOnly), now.Name, now.Summary)
		if hint := pauseHint(now); hint != "" {
			s.progress.Printf("  %s\n", hint)
		}
	})
}

func pauseHint(now wait.Standing) string {
	if now.Status == nil || now.Status.State != status.Paused {
		return ""
	}
	for _, problem := range now.Status.Problems {
		if problem.Reason == status.AwaitsPromotion {
			return "To go on past the canary, run: dsfarm rollout promote " + now.Name
		}
	}
	return "To go on, run: dsfarm rollout resume " + now.Name
}

// progressLines draws a standing for a terminal.
func progressLines(now wait.Standing) []output.Styled {
	lines := []output.Styled{output.Bold(now.Name + ": " + now.Summary)}
	if st := now.Status; st != nil && st.Desired > 0 {
		lines = append(lines, progressBar("updated", st.Updated, st.Desired), progressBar("available", st.Available, st.Desired))
		for _, line := range waveLines(st.Waves) {
			lines = append(lines, output.Plain("  "+line))
		}
	}
	for _, problem := range problemsOf(now) {
		if problem.Reason != status.AwaitsPromotion {
			lines = append(lines, output.Warn(fmt.Sprintf("  %s: %s", problem.Reason, problem.Message)))
		}
	}
	if hint := pauseHint(now); hint != "" {
		lines = append(lines, output.Warn("  "+hint))
	}
	return lines
}

func progressBar(what string, done, total int) output.Styled {
	const width = 40
	filled := min(max(0, done*width/total), width)
	return output.Plain(fmt.Sprintf("  %-9s [%s%s] %d/%d", what, strings.Repeat("#", filled), strings.Repeat(".", width-filled), done, total))
}
