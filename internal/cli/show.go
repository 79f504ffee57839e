package cli

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/cli/output"
)

// tinted colours a state, a reason, a health or a severity.
func tinted[S ~string](word S) output.Styled {
	switch word {
	case "converged", "running", "ready", "passing", "ok":
		return output.Good(word)
	case "invalid", "held", "contended", "stalled", "rolled_back", "unserved", "unhealthy", "removal_held", "invalid_labels",
		"down", "not_ready", "critical", "fail":
		return output.Bad(word)
	case "", "not_selected", "no_agent":
		return output.Plain(word)
	default:
		return output.Warn(word)
	}
}

// shownState is a set's state, unless the stored one cannot be believed.
func shownState(set api.Set) string {
	switch {
	case set.Error != "":
		return "invalid"
	case !set.Served:
		return "unserved"
	case !set.Observed:
		return "pending"
	default:
		return string(set.Status.State)
	}
}

// ageOf returns the time since a moment, or nothing if the moment is not known.
func ageOf(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return words.Age(time.Since(moment))
}

// printSection prints an indented table under a title, unless it has no rows.
func printSection(out *output.Printer, title string, rows int, table *output.Table) error {
	if rows == 0 {
		return nil
	}
	out.Printf("\n%s\n", output.Bold(title))
	table.Indent = "  "
	return table.Print()
}
