package ocidriver

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dsfarm/dsfarm/internal/agent/image"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
)

// configure returns the runtime's config for a launchable on this host. args, unless
// nil, is run in place of its program.
func configure(l driver.Launchable, img image.Image, args []string, cgroup string) (*specs.Spec, error) {
	user, err := findUser(l, img)
	if err != nil {
		return nil, err
	}
	// A folder that is empty now may get files at a reload.
	for _, dir := range l.Reads {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
	}
	p, err := planFor(l, img, args)
	if err != nil {
		return nil, err
	}
	p.User, p.Cgroup, p.Host = user, cgroup, thisHost()
	return p.config()
}

// planFor settles what the manifest and the image both have a say in.
func planFor(l driver.Launchable, img image.Image, args []string) (plan, error) {
	program := arguments(l, img)
	if len(program) == 0 {
		return plan{}, errors.New("the image names no program; give a command")
	}
	if args == nil {
		args = program
	}
	dir := filepath.Join("/", img.WorkingDir)
	env := environment(l, img)
	env["LAUNCHABLE_ROOT"], env["ENTRY_POINT"] = dir, program[0]
	return plan{
		Container: l.Container, Args: args, Env: env.List(), Dir: dir, Home: l.Home, Reads: l.Reads,
		StopSignal: cmp.Or(string(l.StopSignal), img.StopSignal),
	}, nil
}

// arguments follows Kubernetes: a command also drops the image's arguments.
func arguments(l driver.Launchable, img image.Image) []string {
	switch {
	case l.Command != nil:
		return slices.Concat(l.Command, l.Container.Args)
	case l.Container.Args != nil:
		return slices.Concat(img.Entrypoint, l.Container.Args)
	}
	return slices.Concat(img.Entrypoint, img.Cmd)
}

// environment is the pod's over the image's, less the agent's defaults that describe
// the host. The runtime takes a missing HOME from the image's own users.
func environment(l driver.Launchable, img image.Image) driver.Variables {
	env := driver.Variables{"PATH": l.Variables["PATH"]}
	for _, entry := range img.Env {
		if name, value, found := strings.Cut(entry, "="); found && name != "" {
			env[name] = value
		}
	}
	own := maps.Clone(l.Variables)
	for _, name := range []string{"PATH", "HOME", "USER", "LOGNAME"} {
		if _, isManifests := l.Env[name]; !isManifests {
			delete(own, name)
		}
	}
	maps.Copy(env, own)
	return env
}
