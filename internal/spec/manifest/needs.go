package manifest

import (
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxTypeBytes bounds a type that becomes a feature, and so reaches statuses and alerts.
const maxTypeBytes = 32

// needs returns the features that it takes to run m, sorted and with no repeats.
func (m *Manifest) needs() (all []types.Feature) {
	need := func(feature types.Feature, used bool) {
		if used {
			all = append(all, feature)
		}
	}
	need(nodeinfo.FeatureArtifacts, len(m.Artifacts) > 0)
	need(nodeinfo.FeatureChecks, m.Status.TCP || m.Status.Host != "" || m.Status.Timing != Timing{})
	need(nodeinfo.FeatureFiles, len(m.Files) > 0)
	need(nodeinfo.FeatureInit, len(m.Init) > 0)
	need(nodeinfo.FeatureLookups, len(m.templates) > 0)
	need(nodeinfo.FeatureRequires, len(m.Requires) > 0)
	need(nodeinfo.FeatureSecrets, len(m.Secrets) > 0)
	need(nodeinfo.FeatureServices, len(m.Services) > 0)
	need(nodeinfo.FeatureUnits, m.newUnits)
	for _, l := range m.Launchables {
		need(l.Type.feature(), true)
		need(nodeinfo.FeatureHoistVersion, l.Type == Hoist && l.Version != nil)
		need(nodeinfo.FeatureHoistPath, l.Type == Hoist && strings.HasPrefix(l.Location, "/"))
		need(nodeinfo.FeaturePreflight, l.Preflight != nil)
		need(nodeinfo.FeatureReload, !l.Reload.IsZero())
		need(nodeinfo.FeatureStopSignal, l.StopSignal != "")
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
