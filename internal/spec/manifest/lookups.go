package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/lookup"
)

// maxLabelLookups keeps a node's Values small.
const maxLabelLookups = 32

// place is a kind of field that takes look-ups. It decides which ones.
type place int

const (
	inArgument place = iota
	// inPrivate is a file or a variable, which other users of the node cannot read.
	inPrivate
	inURL
	// inCatalog is a service's tag or meta value, which the whole datacenter can read.
	inCatalog
)

// rewriteTexts replaces every text that takes look-ups. It copies what it changes, so
// m may be a shallow copy of another manifest.
func (m *Manifest) rewriteTexts(rewrite func(field string, where place, text string) string) {
	arguments := func(field string, args *[]string) {
		*args = slices.Clone(*args)
		for i, arg := range *args {
			(*args)[i] = rewrite(field, inArgument, arg)
		}
	}
	m.Artifacts, m.Files, m.Launchables = slices.Clone(m.Artifacts), slices.Clone(m.Files), slices.Clone(m.Launchables)
	for i, a := range m.Artifacts {
		m.Artifacts[i].URL = rewrite("artifacts."+a.Name+".url", inURL, a.URL)
	}
	for i, f := range m.Files {
		m.Files[i].Content = rewrite("files."+f.Name, inPrivate, f.Content)
	}
	for i := range m.Launchables {
		l := &m.Launchables[i]
		path := "launchables." + fieldName(l.ID)
		arguments(path+".command", &l.Command)
		arguments(path+".args", &l.Container.Args)
		arguments(path+".postStart", &l.Container.PostStart)
		arguments(path+".preStop", &l.Container.PreStop)
		l.Container.Mounts = slices.Clone(l.Container.Mounts)
		for j, mount := range l.Container.Mounts {
			l.Container.Mounts[j].Source = rewrite(path+".mounts.source", inArgument, mount.Source)
		}
		arguments(path+".preflight", &l.Preflight)
		arguments(path+".reload.command", &l.Reload.Command)
		l.Location, l.Env = rewrite(path+".location", inURL, l.Location), maps.Clone(l.Env)
		for _, name := range slices.Sorted(maps.Keys(l.Env)) {
			l.Env[name] = rewrite(path+".env."+fieldName(name), inPrivate, l.Env[name])
		}
	}
	arguments("status.command", &m.Status.Command)
	m.Status.Host = rewrite("status.host", inArgument, m.Status.Host)
	m.Services = slices.Clone(m.Services)
	for i := range m.Services {
		s := &m.Services[i]
		s.Tags, s.Meta = slices.Clone(s.Tags), maps.Clone(s.Meta)
		for j, tag := range s.Tags {
			s.Tags[j] = rewrite("services.tags", inCatalog, tag)
		}
		for _, key := range slices.Sorted(maps.Keys(s.Meta)) {
			s.Meta[key] = rewrite("services.meta."+key, inCatalog, s.Meta[key])
		}
	}
}

// LooksUp reports whether a manifest that is not resolved has a look-up of this kind.
func (m *Manifest) LooksUp(kind lookup.Kind) bool {
	for _, template := range m.templates {
		if keysOf(template, kind) != nil {
			return true
		}
	}
	return false
}

// readLookups checks the look-ups of a manifest that is otherwise read, and keeps the
// templates of the texts that have any. A faulty text stays as it was typed.
func (r *reader) readLookups(m *Manifest, root, config *yaml.Node) {
	m.templates, m.configValues = map[placedText]lookup.Template{}, map[string]string{}
	m.rewriteTexts(func(field string, where place, text string) string {
		template, err := lookup.Parse(text)
		for _, name := range template.Names {
			if err == nil {
				err = m.declare(name, where, config)
			}
		}
		switch {
		case err != nil:
			r.refuse(holding(root, text), field, err)
		case !template.Is(text):
			m.templates[placedText{where, text}] = template
		}
		if template.Foreign {
			r.warn(holding(root, text).Line, "%s: a ${{ starts with none of dsfarm's words, and stays as typed; write $${{ if that is meant", field)
		}
		return text
	})
	for _, template := range m.templates {
		m.Labels = append(m.Labels, keysOf(template, lookup.Label)...)
	}
	slices.Sort(m.Labels)
	if m.Labels = slices.Compact(m.Labels); len(m.Labels) > maxLabelLookups {
		r.refuse(root, "node.labels", fmt.Errorf("%d labels are looked up, and the limit is %d; use overrides for some", len(m.Labels), maxLabelLookups))
	}
	for i, f := range m.Files {
		m.Files[i].Secret = keysOf(m.templates[placedText{inPrivate, f.Content}], lookup.Secret) != nil
	}
	r.judgeMounts(root, m)
}

type placedText struct {
	where place
	text  string
}

func keysOf(template lookup.Template, kind lookup.Kind) (keys []string) {
	for _, name := range template.Names {
		if name.Kind == kind {
			keys = append(keys, name.Key)
		}
	}
	return keys
}

// holding returns the first node that is this text, or else the tree's root.
func holding(node *yaml.Node, text string) *yaml.Node {
	for _, child := range node.Content {
		if found := holding(child, text); found.Value == text {
			return found
		}
	}
	return node
}

// declare says why a name cannot be looked up in a place. It keeps a value from config.
func (m *Manifest) declare(name lookup.Name, where place, config *yaml.Node) (err error) {
	var declared bool
	section := name.Kind
	switch name.Kind {
	case lookup.Config:
		m.configValues[name.Key], err = configValue(config, name.Key)
		if err != nil {
			err = fmt.Errorf("%s %w", name, err)
		}
		return err
	case lookup.Artifact:
		declared = slices.ContainsFunc(m.Artifacts, func(a Artifact) bool { return a.Name == name.Key })
	case lookup.File:
		declared = slices.ContainsFunc(m.Files, func(f File) bool { return strings.HasPrefix(f.Name+"/", name.Key+"/") })
	case lookup.Secret, lookup.SecretFile:
		declared, section = slices.ContainsFunc(m.Secrets, func(s Secret) bool { return s.Name == name.Key }), lookup.Secret
	default:
		return nil
	}
	switch {
	case !declared:
		return fmt.Errorf("%s is not declared; add it under %s, or correct the name", name, section)
	case where == inURL:
		return fmt.Errorf("%s cannot be part of a URL; look up only the node and config there", name)
	case where == inCatalog:
		return fmt.Errorf("%s cannot go into Consul's catalog; look up only the node and config there", name)
	case name.Kind == lookup.Secret && where != inPrivate:
		return fmt.Errorf("%s would be seen by every user of the node; pass secret_files.%s, or put it in env or in files", name, name.Key)
	}
	return nil
}

var errNotInConfig = errors.New("is not declared; add it under config, or correct the name")

// configValue follows a dotted path, in which a key may hold dots and a number picks from a list.
func configValue(node *yaml.Node, path string) (string, error) {
	switch {
	case node == nil:
	case path == "" && node.Kind != yaml.ScalarNode:
		return "", errors.New("is a map or a list; look up one value inside it")
	case path == "":
		return text(node)
	case node.Kind == yaml.SequenceNode:
		first, rest, _ := strings.Cut(path, ".")
		if i, err := strconv.Atoi(first); err == nil && i >= 0 && i < len(node.Content) {
			return configValue(node.Content[i], rest)
		}
	case node.Kind == yaml.MappingNode:
		for key, value := range document.Pairs(node) {
			if rest, ok := strings.CutPrefix(path+".", key.Value+"."); ok {
				if found, err := configValue(value, strings.TrimSuffix(rest, ".")); !errors.Is(err, errNotInConfig) {
					return found, err
				}
			}
		}
	}
	return "", errNotInConfig
}
