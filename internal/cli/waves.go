package cli

import (
	"fmt"
	"strings"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// waveLines returns a line for each wave of a rollout, in columns.
func waveLines(waves status.Waves) (lines []string) {
	width := 0
	for _, w := range waves.List {
		width = max(width, len(w.Name))
	}
	if waves.Before > 0 {
		lines = append(lines, "after "+words.Count(waves.Before, "earlier wave"))
	}
	for _, w := range waves.List {
		lines = append(lines, fmt.Sprintf("%-*s  %-8s  %d/%d updated, %d available", width, w.Name, w.State, w.Updated, w.Pods, w.Available))
	}
	if waves.After > 0 {
		lines = append(lines, "and "+words.Count(waves.After, "later wave"))
	}
	return lines
}

// paceRemark says how fast a forecast's updates come.
func paceRemark(set forecast.Set) string {
	var text strings.Builder
	if len(set.Waves) > 0 {
		fmt.Fprintf(&text, "%s updates one wave at a time: %s. It starts with up to %s at a time.",
			set.Name, words.List(set.Waves, set.WaveCount), words.Count(set.MaxUnavailable, "pod"))
	} else {
		fmt.Fprintf(&text, "%s updates up to %s at a time, as they become available.", set.Name, words.Count(set.MaxUnavailable, "pod"))
	}
	if set.Bake != "" {
		fmt.Fprintf(&text, " A canary or a wave must stay available for %s before the next.", set.Bake)
	}
	return text.String()
}
