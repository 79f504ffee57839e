package ocidriver

import (
	"os"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// host is what a config needs to know of the node.
type host struct {
	// Rootless says that the agent is not root, but UID and GID.
	Rootless bool
	UID, GID int
	// Capabilities are those that the agent can give.
	Capabilities []manifest.Capability
	// NameFiles are those of the resolver's files that exist.
	NameFiles []string
}

func thisHost() host {
	h := host{Rootless: os.Geteuid() != 0, UID: os.Geteuid(), GID: os.Getegid()}
	h.Capabilities = capabilitiesToGive(h.Rootless)
	for _, path := range []string{"/etc/hosts", "/etc/resolv.conf"} {
		if _, err := os.Stat(path); err == nil {
			h.NameFiles = append(h.NameFiles, path)
		}
	}
	return h
}
