package nodeinfo

import (
	"slices"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// Each launchable type is a feature with the type's name. A manifest may name
// types that are not listed here.
const (
	FeatureExec          types.Feature = "exec"
	FeatureHoist         types.Feature = "hoist"
	FeatureOCI           types.Feature = "oci"
	FeatureDocker        types.Feature = "docker"
	FeatureOpenContainer types.Feature = "opencontainer"
)

// The other features hold a slash, which keeps a type from passing for one.
const (
	// FeatureHoistVersion is finding an artifact by its version in a P2 registry.
	FeatureHoistVersion types.Feature = "hoist/version"
	// FeatureHoistPath is reading an artifact whose location is an absolute path and not a URL.
	FeatureHoistPath types.Feature = "hoist/path"
	// FeatureInvalidType stands for every launchable type that is too long or too
	// odd to be a feature's name. No agent has it.
	FeatureInvalidType types.Feature = "type/invalid"
)

// These are each named for the field of a manifest that needs them.
const (
	FeatureArtifacts  types.Feature = "pod/artifacts"
	FeatureFiles      types.Feature = "pod/files"
	FeatureInit       types.Feature = "pod/init"
	FeatureLookups    types.Feature = "pod/lookups"
	FeaturePreflight  types.Feature = "pod/preflight"
	FeatureReload     types.Feature = "pod/reload"
	FeatureRequires   types.Feature = "pod/requires"
	FeatureSecrets    types.Feature = "pod/secrets"
	FeatureServices   types.Feature = "pod/services"
	FeatureStopSignal types.Feature = "pod/stop_signal"
)

const (
	// FeatureChecks is the fields of status that say where and when to check, and tcp.
	FeatureChecks types.Feature = "pod/checks"
	// FeatureUnits is reading 100m, 256Mi and 30s where P2 takes only its own spellings.
	FeatureUnits types.Feature = "pod/units"
)

// FeatureRestart is restarting a pod because its intent names a new restart.
const FeatureRestart types.Feature = "rollout/restart"

// AgentFeatures returns what the node's agent can do. An agent that lists
// nothing is older than the list, and runs exec and hoist launchables.
func (n *Node) AgentFeatures() []types.Feature {
	if len(n.Features) == 0 {
		return []types.Feature{FeatureExec, FeatureHoist}
	}
	return n.Features
}

// Lacks returns those of needs that the node's agent cannot do, in the same
// order, or nil if it can do them all.
func (n *Node) Lacks(needs []types.Feature) []types.Feature {
	has := n.AgentFeatures()
	var lacking []types.Feature
	for _, need := range needs {
		if !slices.Contains(has, need) {
			lacking = append(lacking, need)
		}
	}
	return lacking
}
