package ocidriver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dsfarm/dsfarm/internal/agent/image"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
)

// checkStartable looks for the sources of a container's mounts, and for its program.
func checkStartable(l driver.Launchable, img image.Image, config *specs.Spec) error {
	for _, m := range l.Container.Mounts {
		// The pod's own files are written later.
		isPods := slices.ContainsFunc(append([]string{l.Home}, l.Reads...), func(dir string) bool { return within(m.Source, dir) })
		if _, err := os.Stat(m.Source); err != nil && !isPods {
			return fmt.Errorf("cannot mount %.200q: %w; create it on the node, or correct the source", m.Source, errors.Unwrap(err))
		}
	}
	for _, path := range programPaths(config.Process) {
		_, isFile, mode := statInImage(img, path)
		if isFile && mode&0o111 != 0 || slices.ContainsFunc(config.Mounts, func(m specs.Mount) bool { return within(path, m.Destination) }) {
			return nil
		}
	}
	return fmt.Errorf("the image has no program %.200q; correct the command", config.Process.Args[0])
}

// programPaths returns the places in which the runtime looks for a process's program.
func programPaths(process *specs.Process) (paths []string) {
	name, dirs := process.Args[0], []string{""}
	for _, entry := range process.Env {
		if list, isPath := strings.CutPrefix(entry, "PATH="); isPath && !strings.Contains(name, "/") {
			dirs = filepath.SplitList(list)
		}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(process.Cwd, path)
		}
		paths = append(paths, path)
	}
	return paths
}
