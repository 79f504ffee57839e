package output

import (
	"regexp"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// Aimed returns a printer that adds Consul's flags to each command that its text suggests.
// Farms and agents write some of these, and pasted as they are they could act on another
// fleet. The flags are quoted for a shell already. Data prints its value as it is.
func (p *Printer) Aimed(flags []string) *Printer {
	aimed := *p
	aimed.flags = flags
	return &aimed
}

// Verbatim returns a printer for text that is a user's own, such as a manifest.
func (p *Printer) Verbatim() *Printer { return p.Aimed(nil) }

// suggestion finds the commands that reach Consul, with no flag yet but a farm's --prefix.
// It passes over logs that are read on the node, and "dsfarm farm" in the midst of a sentence.
var suggestion = regexp.MustCompile(`(?m)dsfarm (?:--prefix[= ]\S+ )?(` +
	`(?:apply|approve|cordon|delete|describe|disable|doctor|drain|enable|explain|freeze|get|label|plan|recover|render|restart|` +
	`rollout|scale|silence|suspend|taint|uncordon|unfreeze|unsilence|unsuspend|wait)\b|logs \S+ --node\b|farm(?:'|$))`)

// Aim returns text with the printer's flags in each command that it suggests.
func (p *Printer) Aim(text string) string {
	if len(p.flags) == 0 || !strings.Contains(text, "dsfarm ") {
		return text
	}
	aimed := "dsfarm " + strings.ReplaceAll(words.Safe(strings.Join(p.flags, " ")), "$", "$$") + " $1"
	var out strings.Builder
	for line := range strings.Lines(text) {
		// A command for several datacenters has its flags already.
		if !strings.Contains(line, " --datacenters=") {
			line = suggestion.ReplaceAllString(line, aimed)
		}
		out.WriteString(line)
	}
	return out.String()
}
