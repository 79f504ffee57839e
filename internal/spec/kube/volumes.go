package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// The folders on a node that stand in for what Kubernetes would have made.
const (
	scratchRoot       = "/var/lib/dsfarm-volumes"
	memoryScratchRoot = "/run/dsfarm-volumes"
	suppliedRoot      = "/etc/dsfarm-volumes"
	kubeletRoot       = "/var/lib/kubelet"

	defaultFileMode fs.FileMode = 0o644
)

// A volume is a path on the node, or else some entries. With neither, its mounts are dropped.
type volume struct {
	name     string
	hostPath string
	readonly bool
	entries  []entry
}

// An entry is one file of a volume: the content, or the name of a secret.
type entry struct {
	path    string
	content phrase
	mode    fs.FileMode
	secret  string
}

// volume converts the one that a mount names, so a volume that nothing mounts is left over.
func (c *converter) volume(mount field) *volume {
	name := mount.required("name")
	if c.volumes[name] != nil {
		return c.volumes[name]
	}
	v := &volume{name: asName(name)}
	c.volumes[name] = v
	for _, f := range c.pod.get("volumes").items() {
		if word(f.node, "name") == name {
			f.get("name").consume()
			c.fill(v, f)
			return v
		}
	}
	mount.fail(fmt.Errorf("there is no volume %s; add it under volumes", shown(name)))
	return v
}

func (c *converter) fill(v *volume, f field) {
	for _, source := range f.entries() {
		switch {
		case source.name == "name" || !source.present():
			continue
		case source.name == "hostPath":
			c.hostPath(v, source)
		case source.name == "emptyDir":
			c.emptyDir(v, source)
		case source.name == "projected":
			mode := fileMode(source.get("defaultMode"), defaultFileMode)
			for _, item := range source.get("sources").items() {
				for _, part := range item.entries() {
					c.project(v, part, mode, false)
				}
			}
		default:
			c.project(v, source, fileMode(source.get("defaultMode"), defaultFileMode), true)
		}
		return
	}
	c.emptyDir(v, f.get("emptyDir"))
}

func (c *converter) hostPath(v *volume, f field) {
	if v.hostPath = path.Clean(f.required("path")); !path.IsAbs(v.hostPath) {
		f.fail(errors.New("the path is not absolute; start it with /"))
	}
	if within(v.hostPath, kubeletRoot) {
		c.remark(ToDo, f, needsAPI)
	}
	if kind := f.get("type"); strings.HasSuffix(kind.text(), "OrCreate") {
		c.note(ToDo, kind, "make this path on each node before the pod starts")
	} else if kind.text() == "" && v.hostPath != "/" {
		c.remark(Changed, f, "the pod is not installed on a node that lacks this path")
	}
}

func (c *converter) emptyDir(v *volume, f field) {
	root := scratchRoot
	if f.get("medium").text() == "Memory" {
		root = memoryScratchRoot
	}
	v.hostPath = path.Join(root, string(c.out.ID), v.name)
	c.remark(ToDo, f, "this is a folder on the node, in %s, which outlives the pod; make it on each node, for the container's user", path.Dir(v.hostPath))
}

// project adds the files of one source. A whole volume that the file does not have can come from the node.
func (c *converter) project(v *volume, f field, mode fs.FileMode, whole bool) {
	v.readonly = true
	switch f.name {
	case "configMap":
		c.projectData(v, f, configMap, f.required("name"), mode, whole)
	case "secret":
		c.projectData(v, f, secret, cmp.Or(f.get("secretName").text(), f.get("name").text()), mode, whole)
	case "downwardAPI":
		for _, item := range f.get("items").items() {
			e := entry{path: entryPath(item), mode: fileMode(item.get("mode"), mode)}
			var ok bool
			if e.content, ok = c.downward(item, item.below(nil, "container")); ok {
				v.entries = append(v.entries, e)
			}
		}
	case "serviceAccountToken":
		c.note(ToDo, f, needsAPI)
	default:
		c.note(ToDo, f, "dsfarm has no such volume, so it is not mounted; mount it on the node, and give its path as a source")
	}
}

func (c *converter) projectData(v *volume, f field, k kind, name string, mode fs.FileMode, whole bool) {
	d, items, what := c.dataOf(k, name), f.get("items").items(), string(k)+"/"+shown(name)
	if d == nil && (k == configMap || items == nil) {
		supplied, remedy := path.Join(suppliedRoot, string(c.out.ID), v.name), "its files are left out; "+convertAgain
		if whole {
			remedy = fmt.Sprintf("its files must be in %s on each node; or %s", supplied, convertAgain)
		}
		if optional := c.missing(f, what, remedy); whole && !optional {
			v.hostPath = supplied
		}
		return
	}
	add := func(key, path string, mode fs.FileMode) {
		value, found := d.value(key)
		switch {
		case !c.spend(f, len(path)):
		case k == secret:
			v.entries = append(v.entries, entry{path: path, secret: c.secretName(f, name, key)})
		case found:
			v.entries = append(v.entries, entry{path: path, content: literal(value), mode: mode})
		default:
			c.missing(f, shown(key)+" of "+what, "that file is left out")
		}
	}
	for _, item := range items {
		add(item.required("key"), entryPath(item), fileMode(item.get("mode"), mode))
	}
	if items == nil {
		for _, key := range d.keys {
			add(key, local(f, key), mode)
		}
	}
	if f.get("optional").consume(); k == secret {
		c.remark(Changed, f, "a secret's file can be read only by the pod's user, and a new value restarts the pod")
	}
}

func entryPath(item field) string { return local(item, item.required("path")) }

// local cleans a path that must stay inside its volume.
func local(f field, name string) string {
	if name = path.Clean(name); !fs.ValidPath(name) {
		f.fail(fmt.Errorf("%s leaves its volume; write a relative path that stays inside", shown(name)))
	}
	return name
}

// within reports whether a clean path is folder, or is below it.
func within(name, folder string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}

// fileMode reads 420 and 0644 alike, as Kubernetes does.
func fileMode(f field, otherwise fs.FileMode) fs.FileMode {
	if !f.present() {
		return otherwise
	}
	return read(f, func(node *yaml.Node) (fs.FileMode, error) {
		mode, err := strconv.ParseUint(node.Value, 0, 9)
		if err != nil {
			return 0, document.Mismatch(node, "a mode from 0000 to 0777")
		}
		return fs.FileMode(mode), nil
	})
}
