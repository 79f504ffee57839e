//go:build !linux

package ocidriver

import (
	"errors"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// No agent runs on these systems, so none of this is reached.

func seccompProfile(*specs.Spec) (*specs.LinuxSeccomp, error) { return nil, errors.ErrUnsupported }

func capabilitiesToGive(bool) []manifest.Capability { return nil }
