package pods

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

type configFile struct {
	variable, path string
	content        []byte
}

// stagedConfig is the ConfigName of a staged release.
const stagedConfig = "staged"

func (r *release) configName() string { return cmp.Or(r.ConfigName, string(r.Manifest.Revision)) }

func (h home) configFiles(r *release) []configFile {
	m := r.Manifest
	path := func(ending string) string {
		return h.path("config", filename.Fit(string(m.ID), "_"+r.configName()+ending))
	}
	var platform []byte
	for _, l := range m.Launchables {
		platform = fmt.Appendf(platform, "%q:\n  cgroup: %s\n", l.ID, cgroupYAML(l.Cgroup))
	}
	files := []configFile{{"CONFIG_PATH", path(".yaml"), m.Config}, {"PLATFORM_CONFIG_PATH", path(".platform.yaml"), platform}}
	if m.Limits != (manifest.Cgroup{}) {
		limits := fmt.Appendf(nil, "%q:\n  cgroup: %s\n", m.ID, cgroupYAML(m.Limits))
		files = append(files, configFile{"RESOURCE_LIMIT_PATH", path(".limits.yaml"), limits})
	}
	return files
}

func cgroupYAML(c manifest.Cgroup) string {
	return fmt.Sprintf("{cpus: %s, memory: %d}", words.Cores(c.MilliCPUs), c.MemoryBytes)
}

func (h home) writeConfig(r *release) error {
	for _, f := range h.configFiles(r) {
		if err := r.writer()(f.path, f.content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// pruneConfig deletes the config files of all revisions but r.
func (h home) pruneConfig(r *release) error {
	files := h.configFiles(r)
	return folder.RemoveOthers(h.path("config"), func(entry fs.DirEntry) bool {
		return !entry.Type().IsRegular() || // A launchable may be named config.
			slices.ContainsFunc(files, func(f configFile) bool { return filepath.Base(f.path) == entry.Name() })
	})
}
