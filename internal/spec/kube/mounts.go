package kube

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
)

// ownerReads is in every file's mode, since the pod's user owns it.
const ownerReads fs.FileMode = 0o400

func (c *converter) mounts(container field, env environment) (all []inline[mountOut]) {
	list := container.get("volumeMounts").items()
	targets := make([]string, len(list))
	for i, f := range list {
		targets[i] = path.Join("/", f.required("mountPath"))
	}
	for i, f := range list {
		target := targets[i]
		holdsAnother := slices.ContainsFunc(targets, func(other string) bool { return other != target && within(other, target) })
		for _, m := range c.mount(f, target, env, holdsAnother) {
			if c.spend(f, len(m.Source)+len(m.Target)) {
				all = append(all, inline[mountOut]{m})
			}
		}
	}
	return parentsFirst(all)
}

// parentsFirst moves a mount only if it would hide one before it.
func parentsFirst(mounts []inline[mountOut]) (sorted []inline[mountOut]) {
	for _, m := range mounts {
		at := slices.IndexFunc(sorted, func(earlier inline[mountOut]) bool {
			return within(string(earlier.Fields.Target), string(m.Fields.Target))
		})
		if at < 0 {
			at = len(sorted)
		}
		sorted = slices.Insert(sorted, at, m)
	}
	return sorted
}

func (c *converter) mount(f field, target string, env environment, holdsAnother bool) []mountOut {
	v, readonly := c.volume(f), f.get("readOnly").flag()
	f.get("mountPropagation").consumeIf("None", "HostToContainer")
	subPath := local(f, cmp.Or(f.get("subPath").text(), "."))
	if v.hostPath == "" {
		return c.mountEntries(f, v, subPath, target, holdsAnother)
	}
	source := literal(path.Join(v.hostPath, subPath))
	if expression := f.get("subPathExpr"); expression.asks() {
		local(expression, expression.text())
		source = append(literal(strings.TrimSuffix(v.hostPath, "/")+"/"), c.expand(expression, env, false)...)
	}
	return []mountOut{{c.spell(source), scalar(target), readonly || v.readonly}}
}

// mountEntries mounts a folder of files whole where it can. A secret's file is elsewhere
// on the node, and a read-only folder has no room for another mount, so those go one by one.
func (c *converter) mountEntries(f field, v *volume, subPath, target string, holdsAnother bool) (all []mountOut) {
	entries := slices.DeleteFunc(slices.Clone(v.entries), func(e entry) bool { return subPath != "." && !within(e.path, subPath) })
	if len(entries) == 0 || f.get("subPathExpr").asks() {
		c.note(Dropped, f, "there is nothing to mount, so the container sees what its image has there")
		return nil
	}
	for _, e := range entries {
		source := lookUp(lookup.SecretFile, e.secret)
		if e.secret == "" {
			source = lookUp(lookup.File, c.addFile(f, v, e))
		}
		inside := e.path
		if subPath != "." {
			inside = strings.TrimPrefix(e.path, subPath)
		}
		all = append(all, mountOut{c.spell(source), scalar(path.Join(target, inside)), true})
	}
	if !holdsAnother && !slices.ContainsFunc(entries, func(e entry) bool { return e.secret != "" }) {
		return []mountOut{{c.spell(lookUp(lookup.File, path.Join(v.name, subPath))), scalar(target), true}}
	}
	return all
}

// addFile puts an entry among the manifest's files, and returns its name there.
func (c *converter) addFile(f field, v *volume, e entry) string {
	name := path.Join(v.name, e.path)
	if _, added := c.out.Manifest.Files[scalar(name)]; !added && c.spend(f, e.content.size()) {
		out := fileOut{Content: c.spell(e.content)}
		if e.mode != defaultFileMode {
			out.Mode = bare(fmt.Sprintf("%04o", e.mode|ownerReads))
		}
		c.out.Manifest.Files[scalar(name)] = out
	}
	return name
}
