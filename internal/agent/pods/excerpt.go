package pods

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const (
	// tailBytes is how much output is searched for secrets, and shownRunes how
	// much of that a message shows.
	tailBytes  = 16 << 10
	shownRunes = 500
	// Hiding values shorter than minSecret, such as 1 or on, would only garble.
	minSecret  = 4
	hidden     = secrets.Hidden
	outputLead = "; last output: "
)

var (
	urlCredentials = regexp.MustCompile(`://[^\s/]*@`)
	urlQuery       = regexp.MustCompile(`(://[^\s?]*)\?\S+`)
)

func withOutput(what, output string) string {
	if output == "" {
		return what
	}
	return what + outputLead + output
}

func withoutOutput(message string) string {
	what, _, _ := strings.Cut(message, outputLead)
	return what
}

// wholeLines drops the first line of a tail that was cut, as the cut may have gone through a secret.
func wholeLines(tail string) string {
	if len(tail) >= tailBytes {
		_, tail, _ = strings.Cut(tail, "\n")
	}
	return tail
}

// excerpt makes the end of a pod's output fit to publish: one short printable
// line, without the pod's secrets, its env and config values, or the secrets of a URL.
func excerpt(output string, m *manifest.Manifest, mask secrets.Mask) string {
	output = wholeLines(output)
	var pairs []string
	for _, secret := range privateLines(m) {
		pairs = append(pairs, secret, hidden)
	}
	output = strings.NewReplacer(pairs...).Replace(mask.Hide(output))
	output = urlCredentials.ReplaceAllString(output, "://"+hidden+"@")
	output = urlQuery.ReplaceAllString(output, "$1?"+hidden)
	output = strings.ReplaceAll(strings.TrimSpace(output), "\n", " | ")
	runes := []rune(strings.Join(strings.FieldsFunc(output, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > shownRunes {
		return "..." + string(runes[len(runes)-shownRunes:])
	}
	return string(runes)
}

// privateLines returns each line of each env and config value, longest first.
func privateLines(m *manifest.Manifest) []string {
	var all []string
	add := func(value string) {
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) >= minSecret {
				all = append(all, line)
			}
		}
	}
	for _, l := range m.Launchables {
		for _, value := range l.Env {
			add(value)
		}
	}
	var walk func(*yaml.Node)
	walk = func(node *yaml.Node) {
		add(node.Value)
		for i, child := range node.Content {
			if node.Kind != yaml.MappingNode || i%2 == 1 {
				walk(child)
			}
		}
	}
	var config yaml.Node
	if yaml.Unmarshal(m.Config, &config) == nil {
		walk(&config)
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return all
}
