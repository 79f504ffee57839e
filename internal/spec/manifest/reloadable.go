package manifest

import (
	"bytes"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// reloadableFields are those whose effect a running program can take from its files, or
// that it never sees.
var reloadableFields = []string{"config", "files", "secrets", "services"}

// frameOf returns the revision that a manifest would have without its reloadable fields.
func frameOf(root *yaml.Node) types.Revision {
	frame := &yaml.Node{Kind: yaml.MappingNode}
	for key, value := range document.Pairs(root) {
		if !slices.Contains(reloadableFields, key.Value) {
			frame.Content = append(frame.Content, key, value)
		}
	}
	return revision(frame)
}

// StartsLike reports whether two resolved manifests start the same processes from
// the same downloads, and were written alike but for config, files, secrets and services.
func (m *Manifest) StartsLike(other *Manifest) bool {
	return m.frame == other.frame &&
		slices.EqualFunc(m.Artifacts, other.Artifacts, func(a, b Artifact) bool { return a.URL == b.URL }) &&
		slices.EqualFunc(m.Launchables, other.Launchables, func(a, b Launchable) bool {
			return slices.Equal(a.Command, b.Command) && maps.Equal(a.Env, b.Env) && a.Location == b.Location &&
				slices.Equal(a.Container.Args, b.Container.Args) && slices.Equal(a.Container.Mounts, b.Container.Mounts)
		})
}

// DiffersInServicesAlone reports whether two resolved manifests have other services, and
// start the same processes with the same config, files and sources of secrets.
func (m *Manifest) DiffersInServicesAlone(other *Manifest) bool {
	return !slices.EqualFunc(m.Services, other.Services, Service.equal) && m.StartsLike(other) && slices.Equal(m.Init, other.Init) &&
		bytes.Equal(m.Config, other.Config) && slices.Equal(m.Files, other.Files) && slices.Equal(m.Secrets, other.Secrets)
}
