package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func describeSet(ctx context.Context, client *consul.Client, out *output.Printer, ref types.SetRef) error {
	state, err := view.Read(ctx, client, view.Set(ref).And(view.Trees(keys.Alerts, keys.Silences)))
	if err != nil {
		return err
	}
	if !state.Mentions(ref) {
		return noSuchSet(ctx, client, ref)
	}
	events, err := latestEvents(ctx, client, object{Set: ref})
	if err != nil {
		return err
	}
	set, open := api.DescribeSet(state, ref), alertsOf(api.Alerts(state), ref)
	if out.Structured() {
		return out.Data(struct {
			api.Set
			Alerts []alertbook.Record `json:"alerts"`
			Events []view.Event       `json:"events"`
		}{set, open, events})
	}
	facts := out.Table()
	facts.Row("Name:", set.Name)
	facts.Row("State:", explainedState(set))
	if set.Status != nil {
		addStatusFacts(facts, set.Status)
	}
	if stored := state.Set(ref); stored == nil {
		facts.Row("Spec:", output.Bad("deleted"))
	} else if stored.Spec == nil {
		facts.Row("Spec:", output.Bad(set.Error))
	} else {
		addSpecFacts(facts, stored.Spec)
	}
	err = facts.Print()
	if set.Status != nil && len(set.Status.Problems) > 0 {
		out.Printf("\n%s\n", output.Bold("Problems"))
		printStatusProblems(out, set.Status.Problems)
	}
	return errors.Join(err, printSection(out, "Alerts", len(open), alertTable(out, api.WithSilences(open, api.Silences(state, time.Now())))), printLatestEvents(out, events))
}

func explainedState(set api.Set) output.Styled {
	state := tinted(shownState(set))
	switch state.Text {
	case "unserved":
		state.Text += ": no farm holds its lock, so any counts are old. See: dsfarm doctor"
	case "pending":
		state.Text += ": its farm has yet to report on the current spec"
	}
	return state
}

func addStatusFacts(facts *output.Table, st *status.Status) {
	facts.Row("Pods:", fmt.Sprintf("%d desired, %d scheduled, %d updated, %d available", st.Desired, st.Scheduled, st.Updated, st.Available))
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(st.Reasons)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", st.Reasons[reason], reason))
	}
	facts.Row("Nodes:", strings.Join(reasons, ", "))
	revision := string(st.Revision)
	if st.Canary {
		revision += ", in canary"
	}
	if st.RolledBackFrom != "" {
		revision += ", rolled back from " + string(st.RolledBackFrom)
	}
	if st.LastGood != "" && st.LastGood != st.Revision {
		revision += "; the last good one is " + string(st.LastGood)
	}
	facts.Row("Revision:", revision)
	if turn := st.Turn(); turn != "" {
		facts.Row("Now:", turn)
	}
	title := "Waves:"
	for _, line := range waveLines(st.Waves) {
		facts.Row(title, line)
		title = ""
	}
	facts.Row("Farm:", st.Farm)
}

func addSpecFacts(facts *output.Table, spec *types.Spec) {
	facts.Row("Pod id:", spec.Manifest.ID)
	facts.Row("Selects:", plan.Selection(spec))
	for i, o := range spec.Overrides {
		facts.Row(fmt.Sprintf("Override %d:", i+1), fmt.Sprintf("revision %s where %s", o.Manifest.Revision, o.When))
	}
	if len(spec.Tolerations) > 0 {
		facts.Row("Tolerates:", strings.Join(spec.Tolerations, ", "))
	}
	if claims := spec.Manifest.Claims; !claims.IsZero() {
		facts.Row("Claims:", shownRoom(claims))
	}
	ro, waves := spec.Rollout, spec.Waves
	pace := fmt.Sprintf("max_unavailable %s, min_ready %s, progress_deadline %s", ro.MaxUnavailable, ro.MinReady, ro.ProgressDeadline)
	for _, option := range []struct {
		set  bool
		text string
	}{
		{ro.Canary > 0, "canary " + ro.CanarySize().String()}, {ro.ManualPromote, "promote manual"},
		{waves.CanarySelector != nil, fmt.Sprint("canary_selector ", waves.CanarySelector)},
		{waves.By != "", "by " + waves.By}, {len(waves.Order) > 0, "order " + strings.Join(waves.Order, " ")}, {waves.Bake > 0, fmt.Sprint("bake ", waves.Bake)},
		{ro.MaxStarting > 0, fmt.Sprint("max_starting ", ro.MaxStarting)}, {spec.MinHealth > 0, fmt.Sprint("min_health ", spec.MinHealth)},
		{ro.AutoRollback, "auto_rollback"}, {ro.Paused, "paused"},
	} {
		if option.set {
			pace += ", " + option.text
		}
	}
	facts.Row("Rollout:", pace)
	facts.Row("Removal:", fmt.Sprintf("max_removals %s, removal_grace %s", spec.MaxRemovals, spec.RemovalGrace))
}

func shownRoom(claims types.Claims) string {
	var parts []string
	if claims.MilliCPUs > 0 {
		parts = append(parts, words.Cores(claims.MilliCPUs)+" CPUs")
	}
	if claims.MemoryBytes > 0 {
		parts = append(parts, words.Bytes(claims.MemoryBytes)+" of memory")
	}
	for _, port := range claims.Ports {
		parts = append(parts, fmt.Sprint("port ", port))
	}
	return strings.Join(parts, ", ")
}

func printStatusProblems(out *output.Printer, problems []status.Problem) {
	for _, problem := range problems {
		out.Printf("  %s", tinted(problem.Reason))
		if len(problem.Nodes) == status.MaxProblemNodes {
			out.Printf(" on %s and perhaps more", words.All(problem.Nodes))
		} else if len(problem.Nodes) > 0 {
			out.Printf(" on %s", words.All(problem.Nodes))
		}
		out.Printf("\n    %s\n", problem.Message)
		for _, remedy := range problem.Remedies {
			out.Printf("    To %s:\n      %s\n", remedy.Purpose, output.Bold(remedy.Command))
		}
	}
}
