package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// printOutcome prints what a command wrote, and what will follow. A manifest may
// hold secrets, so text has its diff only on request.
func printOutcome(s site, o *admin.Outcome, diffs bool) error {
	p := s.out
	if p.Structured() {
		return p.Data(o)
	}
	printChanges(p.Verbatim(), o, diffs)
	if err := printEffects(p, o.Forecast); err != nil {
		return err
	}
	var lines []string
	for _, h := range o.Handovers {
		lines = append(lines, p.Sprintf("Pod %s passes from %s to %s in place on %s.", h.PodID, h.From, h.To, someOf(h.Nodes)))
	}
	for _, set := range o.Sets {
		lines = append(lines, setRemarks(p, set)...)
	}
	for _, c := range o.Conflicts {
		lines = append(lines, conflictRemark(p, c))
	}
	for _, note := range o.Notes {
		lines = append(lines, p.Sprintf("Note: %s", note))
	}
	printRemarks(p, lines)
	return nil
}

// printRemarks prints a paragraph of lines from Sprintf, which are safe already
// and may have colour.
func printRemarks(p *output.Printer, lines []string) {
	if len(lines) > 0 {
		p.Printf("\n" + strings.ReplaceAll(strings.Join(lines, "\n"), "%", "%%") + "\n")
	}
}

// maxChangesShown keeps a bulk change to one screen.
const maxChangesShown = 20

// printChanges prints each set's change, and each kind of change to nodes once.
func printChanges(p *output.Printer, o *admin.Outcome, diffs bool) {
	type group struct {
		admin.Change
		nodes []string
	}
	var groups []*group
	alike := map[string]*group{}
	for _, change := range o.Changes {
		node, isNode := strings.CutPrefix(change.Object, "node/")
		kind := fmt.Sprint(change.Result, fieldLines(change.Fields))
		if !isNode {
			kind = change.Object
		}
		if alike[kind] == nil {
			alike[kind] = &group{Change: change}
			groups = append(groups, alike[kind])
		}
		if isNode {
			alike[kind].nodes = append(alike[kind].nodes, node)
		}
	}
	for i, g := range groups {
		if i == maxChangesShown && len(g.nodes) > 0 {
			p.Printf("and other changes, to %s in all; -o json lists each\n", words.Count(len(o.Changes), "node"))
			return
		}
		result := string(g.Result)
		if o.DryRun && g.Result != admin.Unchanged {
			result = "would be " + result
		}
		if len(g.nodes) > 1 {
			p.Printf("%s %s: %s\n", output.Bold(words.Count(len(g.nodes), "node")), result, someOf(g.nodes))
		} else {
			p.Printf("%s %s\n", output.Bold(g.Object), result)
		}
		for _, line := range fieldLines(g.Fields) {
			p.Printf("  %s\n", line)
		}
		if diffs {
			printDiff(p, g.ManifestDiff)
		}
	}
}

func fieldLines(fields []admin.Field) (lines []string) {
	show := func(value string) string {
		if value == "" {
			return `""`
		}
		return value
	}
	for _, f := range fields {
		switch {
		case f.From != nil && f.To != nil:
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", f.Name, show(*f.From), show(*f.To)))
		case f.To != nil:
			lines = append(lines, strings.TrimSuffix("+ "+f.Name+": "+*f.To, ": "))
		default:
			lines = append(lines, strings.TrimSuffix("- "+f.Name+": "+*f.From, ": "))
		}
	}
	return lines
}

func printDiff(p *output.Printer, diff string) {
	for line := range strings.Lines(diff) {
		style := output.Plain[string]
		switch line[0] {
		case '+':
			style = output.Good
		case '-':
			style = output.Bad
		}
		p.Printf("    %s\n", style(strings.TrimSuffix(line, "\n")))
	}
}

func printEffects(p *output.Printer, predicted forecast.Forecast) error {
	table, rows := p.Table("SET", "PODS", "NOW", "EVENTUALLY", "NODES"), 0
	for _, set := range predicted.Sets {
		now, all := set.Now, set.Eventually
		for _, row := range []struct {
			what     output.Styled
			now, all []types.NodeName
		}{
			{output.Good("gain"), now.Gain, all.Gain},
			{output.Bad("lose"), now.Lose, all.Lose},
			{output.Warn("update"), now.Update, all.Update},
			{output.Plain("adopt"), now.Adopt, all.Adopt},
			{output.Plain("take over"), now.TakeOver, all.TakeOver},
			{output.Plain("hand over"), now.HandOver, all.HandOver},
			{output.Plain("repair"), now.Repair, all.Repair},
			{output.Plain("relabel"), now.Relabel, all.Relabel},
			{output.Plain("sign again"), now.SignAgain, all.SignAgain},
		} {
			if len(row.all) > 0 {
				table.Row(set.Name, row.what, strconv.Itoa(len(row.now)), strconv.Itoa(len(row.all)), someOf(row.all))
				rows++
			}
		}
	}
	if rows > 0 {
		p.Printf("\n")
		return table.Print()
	}
	if len(predicted.Sets) > 0 && !slices.ContainsFunc(predicted.Sets, func(s forecast.Set) bool { return s.Guard.Holds }) {
		p.Printf("\nNo pod comes, goes or changes.\n")
	}
	return nil
}

func setRemarks(p *output.Printer, set forecast.Set) (lines []string) {
	if len(set.Eventually.Update) > len(set.Now.Update) {
		lines = append(lines, p.Sprintf("%s", paceRemark(set)))
	}
	if g := set.Guard; g.Holds {
		lines = append(lines, p.Sprintf("%s: %s keeps %s and pages, because %s.\n  Nodes: %s\n  To let them go: dsfarm approve %[2]s",
			output.Bad("Removals held"), set.Name, words.Count(len(g.Nodes), "pod"), g.Why, someOf(g.Nodes)))
	}
	for _, w := range set.Waiting {
		lines = append(lines, p.Sprintf("%s is left %s on %s: %s\n  %s: %s", set.Name, output.Warn(w.Reason), words.Count(len(w.Nodes), "node"),
			someOf(w.Nodes), w.Nodes[0], w.Detail))
	}
	for _, problem := range set.Problems {
		lines = append(lines, p.Sprintf("%s: %s: %s", set.Name, output.Warn(problem.Reason), problem.Message))
	}
	return lines
}

func conflictRemark(p *output.Printer, c forecast.Conflict) string {
	title, where := output.Warn("Overlap"), "a node with no labels"
	if len(c.ExampleLabels) > 0 {
		where = "a node labelled " + c.ExampleLabels.String()
	}
	verb := "would both want"
	if c.Alert == alertbook.Contention {
		title, verb, where = output.Bad("Contention"), "both want", someOf(c.Nodes)+", which pages"
	}
	if !c.New {
		where += " (as before)"
	}
	return p.Sprintf("%s: %s and %s %s pod %s on %s.\n  %[2]s selects %[7]s\n  %[3]s selects %[8]s",
		title, c.Sets[0], c.Sets[1], verb, c.PodID, where, c.Selects[0], c.Selects[1])
}

// namesShown is how many nodes a line names. JSON has them all.
const namesShown = 8

func someOf[Name ~string](names []Name) string { return words.First(names, namesShown) }
