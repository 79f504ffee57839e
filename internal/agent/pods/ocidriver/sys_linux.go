package ocidriver

import (
	"strings"

	"github.com/moby/profiles/seccomp"
	"github.com/moby/sys/capability"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

func seccompProfile(config *specs.Spec) (*specs.LinuxSeccomp, error) {
	return seccomp.GetDefaultProfile(config)
}

// capabilitiesToGive returns the agent's bounding set. A new user namespace has a full one.
func capabilitiesToGive(rootless bool) (all []manifest.Capability) {
	for _, c := range capability.ListKnown() {
		// It fails for one that the kernel does not know.
		if bound, err := capability.GetBound(c); err == nil && (bound || rootless) {
			all = append(all, manifest.Capability(strings.ToUpper(c.String())))
		}
	}
	return all
}
