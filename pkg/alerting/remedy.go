package alerting

import (
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// Remedy is a command that may end an alert, or show its cause.
type Remedy struct {
	// Purpose says what the command will do. It completes the sentence "To ...".
	Purpose string `json:"purpose"`
	// Command is one line for a POSIX shell.
	Command string `json:"command"`
}

const maxRemedies = 4096

// fitRemedies drops those that do not fit, since half a command may do something else.
// So may one whose control characters were spelt out.
func fitRemedies(all []Remedy) (kept []Remedy) {
	room := maxRemedies
	for _, r := range all {
		if words.Safe(r.Command) != r.Command {
			continue
		}
		r.Purpose = words.Safe(r.Purpose)
		if room -= len(r.Purpose) + len(r.Command); room < 0 {
			break
		}
		kept = append(kept, r)
	}
	return kept
}

// remedyText gives each command a line of its own, between two marks.
func (a Alert) remedyText(mark string) string {
	var lines []string
	for _, r := range a.Remedies {
		lines = append(lines, "To "+r.Purpose+":", mark+r.Command+mark)
	}
	return strings.Join(lines, "\n")
}
