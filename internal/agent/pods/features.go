package pods

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const needsRuntime = "install runc or crun and restart the agent, or see the node's warnings"

// alternatives says how to do without a feature, where there is a simple way.
var alternatives = map[types.Feature]string{
	nodeinfo.FeatureHoistVersion: "give a location in place of version",
	nodeinfo.FeatureHoistPath:    "start the location with file://",
	nodeinfo.FeatureOCI:          needsRuntime,
	nodeinfo.FeatureDocker:       needsRuntime,
	nodeinfo.FeatureInvalidType:  "correct launchable_type",
}

// CommonFeatures are those that need nothing of a driver's host.
var CommonFeatures = []types.Feature{
	nodeinfo.FeatureArtifacts,
	nodeinfo.FeatureChecks,
	nodeinfo.FeatureFiles,
	nodeinfo.FeatureInit,
	nodeinfo.FeatureLookups,
	nodeinfo.FeatureOrders,
	nodeinfo.FeaturePreflight,
	nodeinfo.FeatureReload,
	nodeinfo.FeatureRequires,
	nodeinfo.FeatureRestart,
	nodeinfo.FeatureSecrets,
	nodeinfo.FeatureServices,
	nodeinfo.FeatureStopSignal,
	nodeinfo.FeatureUnits,
}

// Features lists what the agent and its drivers can do on this host, sorted.
func (r *Runner) Features() []types.Feature {
	all := slices.Clone(CommonFeatures)
	for _, d := range r.drivers.each() {
		features, _ := d.Features() // DriverFaults has the reason.
		all = append(all, features...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// DriverFaults says why Features lacks what the agent was set up to do.
func (r *Runner) DriverFaults() (faults []string) {
	for _, d := range r.drivers.each() {
		if _, err := d.Features(); err != nil {
			faults = append(faults, err.Error())
		}
	}
	slices.Sort(faults)
	return faults
}

// checkRunnable says why an agent with these features must refuse m, if it must.
func checkRunnable(m *manifest.Manifest, features []types.Feature) error {
	lacking := slices.DeleteFunc(slices.Clone(m.Needs), func(need types.Feature) bool { return slices.Contains(features, need) })
	if len(lacking) > 0 {
		remedy := cmp.Or(alternatives[lacking[0]], "change the manifest, or run the pod on another node")
		return fmt.Errorf("it needs %s, and this agent's features are %s; %s",
			words.Some(lacking), words.Some(features), remedy)
	}
	for _, l := range m.Launchables {
		if l.Mistake != "" {
			return fmt.Errorf("launchable %.64q cannot run: %s", l.ID, l.Mistake)
		}
	}
	return nil
}
