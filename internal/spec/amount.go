package spec

import (
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Amount reads a count or a percentage.
func Amount(node *yaml.Node) (types.Amount, error) {
	digits, isPercent := strings.CutSuffix(strings.TrimSpace(node.Value), "%")
	if !isPercent {
		if count, err := document.Count(node); err == nil {
			return types.Amount{Value: count}, nil
		}
	} else if percent, err := strconv.Atoi(strings.TrimSpace(digits)); err == nil && percent >= 0 && percent <= 100 {
		return types.Amount{Value: percent, Percent: true}, nil
	}
	return types.Amount{}, document.Mismatch(node, "a count such as 3, or a whole percentage up to 100%")
}

// ParseAmount is Amount for a flag's value.
func ParseAmount(text string) (types.Amount, error) {
	return Amount(&yaml.Node{Kind: yaml.ScalarNode, Value: text})
}
