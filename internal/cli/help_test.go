package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		eachCommand(child, visit)
	}
}

func TestEveryHelpPageHasExamples(t *testing.T) {
	eachCommand(newRoot(), func(cmd *cobra.Command) {
		var page strings.Builder
		cmd.SetOut(&page)
		if err := cmd.Help(); err != nil {
			t.Fatal(err)
		}
		if _, examples, _ := strings.Cut(page.String(), "Examples:\n"); !strings.Contains(examples, "dsfarm ") {
			t.Errorf("the help of %q has no example", cmd.CommandPath())
		}
	})
}

func TestEveryExampleNamesARealCommandAndFlags(t *testing.T) {
	eachCommand(newRoot(), func(page *cobra.Command) {
		for line := range strings.Lines(page.Example) {
			for _, call := range strings.Split(line, "dsfarm ")[1:] {
				if end := strings.IndexAny(call, "#|&>);"); end >= 0 {
					call = call[:end]
				}
				if strings.HasPrefix(call, "-") {
					continue // the word was the end of a path
				}
				cmd, args, err := newRoot().Find(strings.Fields(call))
				if err == nil {
					err = cmd.ParseFlags(args)
				}
				if err != nil {
					t.Errorf("%s: dsfarm %s: %v", page.CommandPath(), call, err)
				}
			}
		}
	})
}

func TestTheManualListsEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	eachCommand(newRoot(), func(cmd *cobra.Command) {
		name := strings.TrimPrefix(cmd.CommandPath(), "dsfarm ")
		if cmd.HasSubCommands() || !cmd.Runnable() || strings.HasPrefix(name, "completion ") || name == "help" {
			return
		}
		if !strings.Contains(string(manual), "`"+name) {
			t.Errorf("docs/cli.md lacks %q", name)
		}
		if cmd.GroupID == "Run:" {
			return // these have pages of their own
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(string(manual), "--"+flag.Name) {
				t.Errorf("docs/cli.md lacks --%s of %q", flag.Name, name)
			}
		})
	})
}
