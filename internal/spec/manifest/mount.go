package manifest

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/lookup"
)

const (
	maxMounts = 128
	// maxPathBytes is the longest path that Linux takes.
	maxPathBytes = 4095
)

// Mount shows a file or a folder of the node inside a container.
type Mount struct {
	// Source is an absolute path on the node, once its look-ups are resolved.
	Source string
	// Target is a clean absolute path in the container, other than /.
	Target   string
	Readonly bool
}

// mounts returns them in the order written.
func mounts(node *yaml.Node) ([]Mount, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, document.Mismatch(node, "a list, such as [{source: /var/log, target: /logs}]")
	}
	if len(node.Content) > maxMounts {
		return nil, fmt.Errorf("there are %d, and the limit is %d; mount a folder that holds several", len(node.Content), maxMounts)
	}
	all, err := document.List(node, mount)
	for i, m := range all {
		if slices.ContainsFunc(all[:i], func(other Mount) bool { return other.Target == m.Target }) {
			return nil, document.Errorf(node.Content[i], "two mounts have the target %s; keep one", document.QuoteName(m.Target))
		}
	}
	return all, err
}

func mount(node *yaml.Node) (m Mount, err error) {
	if node.Kind != yaml.MappingNode {
		return m, document.Mismatch(node, "each mount as {source: /PATH, target: /PATH, readonly: true}")
	}
	err = document.Fields(node, document.Table{
		"source":   document.Into(&m.Source, mountSource),
		"target":   document.Into(&m.Target, mountTarget),
		"readonly": document.Into(&m.Readonly, document.Bool),
	})
	if err == nil && (m.Source == "" || m.Target == "") {
		err = document.Errorf(node, "a mount needs a source on the node and a target in the container; give both")
	}
	return m, err
}

func mountPath(node *yaml.Node) (string, error) {
	text, err := document.String(node)
	switch {
	case err != nil:
	case len(text) > maxPathBytes:
		err = fmt.Errorf("it is over the limit of %d bytes; shorten it", maxPathBytes)
	case strings.Contains(text, "\x00"):
		err = errors.New("it holds a NUL, which no path can; remove it")
	}
	return text, err
}

func mountSource(node *yaml.Node) (string, error) {
	source, err := mountPath(node)
	if err == nil && !path.IsAbs(source) && !strings.HasPrefix(source, "${{") {
		err = document.Mismatch(node, `an absolute path on the node, or a look-up such as "${{ files.app.conf }}"`)
	}
	return source, err
}

func mountTarget(node *yaml.Node) (string, error) {
	target, err := mountPath(node)
	switch {
	case err != nil:
	case strings.Contains(target, "${{"):
		err = errors.New("a target takes no look-up; write the path that the image expects")
	case !path.IsAbs(target) || path.Clean(target) == "/":
		err = document.Mismatch(node, "an absolute path in the container other than /, such as /host")
	}
	return path.Clean(target), err
}

// judgeMounts checks what can only be known of mounts once the look-ups are read.
func (r *reader) judgeMounts(root *yaml.Node, m *Manifest) {
	for i := range m.Launchables {
		l := &m.Launchables[i]
		for _, mount := range l.Container.Mounts {
			source := m.samplePath(mount.Source)
			if !path.IsAbs(source) {
				r.spoil(l, holding(root, mount.Source), "mounts.source",
					errors.New("it does not give an absolute path; start it with /, or with a look-up of files, secret_files or artifacts"))
			}
			if !l.Reload.IsZero() && m.isSwapped(source) {
				l.Reload = Reload{}
				r.warn(holding(root, mount.Source).Line, "dsfarm's agent restarts %s and ignores its reload, as a mount of one file goes on showing the old one; "+
					"mount a folder of files, or give the program the look-up's own path", document.QuoteName(l.ID))
			}
		}
	}
}

// samplePath returns what a source could be on some node.
func (m *Manifest) samplePath(source string) string {
	template, ok := m.templates[placedText{inArgument, source}]
	if !ok {
		return source
	}
	sample, _ := template.Expand(func(name lookup.Name) (string, error) { // One that is too long is no path.
		switch name.Kind {
		case lookup.Artifact, lookup.File, lookup.SecretFile:
			return sampleFolder(name.Kind) + name.Key, nil
		case lookup.Config:
			return m.configValues[name.Key], nil
		default:
			return "word", nil
		}
	})
	return path.Clean(sample)
}

// sampleFolder is one that no source can spell.
func sampleFolder(kind lookup.Kind) string { return "/\x00" + string(kind) + "/" }

// isSwapped reports whether a sample path is a file that a reload replaces. A mount holds on
// to the file that it began with, while a mounted folder shows the new files in it.
func (m *Manifest) isSwapped(sample string) bool {
	return strings.HasPrefix(sample, sampleFolder(lookup.SecretFile)) ||
		slices.ContainsFunc(m.Files, func(f File) bool { return sample == sampleFolder(lookup.File)+f.Name })
}
