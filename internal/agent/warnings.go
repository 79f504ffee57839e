package agent

import (
	"fmt"
	"slices"
	"strings"
)

// Every farm keeps every node's record, so its free text is bounded.
const (
	maxWarnings     = 20
	maxWarningBytes = 500
)

// warn replaces some of the record's warnings, and logs those that are new.
func (a *agent) warn(current *[]string, warnings []string) {
	if slices.Equal(*current, warnings) {
		return
	}
	for _, warning := range warnings {
		if !slices.Contains(*current, warning) {
			a.log.Warn(warning)
		}
	}
	*current = warnings
	a.publishing.request()
}

func limitWarnings(warnings []string) []string {
	if more := len(warnings) - maxWarnings; more > 0 {
		warnings = append(warnings[:maxWarnings], fmt.Sprintf("%d more warnings are in the agent's log", more))
	}
	for i, warning := range warnings {
		if len(warning) > maxWarningBytes {
			warnings[i] = strings.ToValidUTF8(warning[:maxWarningBytes], "") + "..."
		}
	}
	return warnings
}
