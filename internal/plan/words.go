package plan

import (
	"fmt"
	"strings"

	"github.com/dsfarm/dsfarm/internal/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// count returns "1 pod" or "3 pods".
func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func nodeNames(spots []*spot) []types.NodeName {
	var names []types.NodeName
	for _, s := range spots {
		names = append(names, s.node.Name)
	}
	return names
}

// firstNodes returns as many names as a problem holds.
func firstNodes(spots []*spot) []types.NodeName {
	return nodeNames(spots[:min(len(spots), status.MaxProblemNodes)])
}

// namesListed is how many nodes a sentence names.
const namesListed = 5

// listNodes returns "a, b, c, d, e and 7 more".
func listNodes(spots []*spot) string {
	var names []string
	for _, s := range spots[:min(len(spots), namesListed)] {
		names = append(names, string(s.node.Name))
	}
	text := strings.Join(names, ", ")
	if more := len(spots) - len(names); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// maxQuoteBytes bounds one piece of a user's text in a message.
const maxQuoteBytes = 1000

func clip(text string) string {
	if len(text) <= maxQuoteBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuoteBytes], "") + "..."
}
