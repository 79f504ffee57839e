package pods

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

type configFile struct {
	variable, path string
	content        []byte
}

func (h home) configFiles(m *manifest.Manifest) []configFile {
	path := func(ending string) string {
		return h.path("config", filename.Fit(string(m.ID), "_"+string(m.Revision)+ending))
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
	for _, f := range h.configFiles(r.Manifest.Manifest) {
		if err := atomicfile.WriteAs(f.path, f.content, r.User.UID, r.User.GID); err != nil {
			return err
		}
	}
	return nil
}

// pruneConfig deletes the config files of all revisions but m.
func (h home) pruneConfig(m *manifest.Manifest) error {
	files := h.configFiles(m)
	return folder.RemoveOthers(h.path("config"), func(entry fs.DirEntry) bool {
		return !entry.Type().IsRegular() || // A launchable may be named config.
			slices.ContainsFunc(files, func(f configFile) bool { return filepath.Base(f.path) == entry.Name() })
	})
}
