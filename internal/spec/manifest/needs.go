package manifest

import (
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxTypeBytes bounds a type that becomes a feature, and so reaches statuses and alerts.
const maxTypeBytes = 32

// needs returns the features that it takes to run launchables, sorted and with no repeats.
func needs(launchables []Launchable) []types.Feature {
	var all []types.Feature
	for _, l := range launchables {
		all = append(all, l.Type.feature())
		if l.Type == Hoist && l.Version != nil {
			all = append(all, nodeinfo.FeatureHoistVersion)
		}
		if l.Type == Hoist && strings.HasPrefix(l.Location, "/") {
			all = append(all, nodeinfo.FeatureHoistPath)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (t Type) feature() types.Feature {
	if len(t) > maxTypeBytes || types.CheckName(t) != nil {
		return nodeinfo.FeatureInvalidType
	}
	return types.Feature(t)
}
