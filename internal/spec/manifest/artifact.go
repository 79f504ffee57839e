package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	maxArtifacts       = 16
	maxStripComponents = 16
	maxURLBytes        = 8 << 10
)

// Arch is a processor architecture, by Go's name for it.
type Arch string

var arches = []Arch{"386", "amd64", "arm", "arm64", "loong64", "ppc64le", "riscv64", "s390x"}

var urlSchemes = []string{"http", "https", "file"}

// Artifact is a download that a pod's commands can look up.
type Artifact struct {
	Name string
	URL  string
	// SHA256 is the checksum on every architecture. If it is empty, Sums has one for
	// each architecture that can run the pod, or is nil too.
	SHA256          string
	Sums            map[Arch]string
	StripComponents int
	// Bare says that the download is the program itself, and no archive.
	Bare bool
}

// Checksum returns the checksum for an architecture, which is empty if the manifest
// gives none at all. It returns false if the manifest gives only other ones.
func (a Artifact) Checksum(arch Arch) (string, bool) {
	if a.Sums == nil {
		return a.SHA256, true
	}
	sum, ok := a.Sums[arch]
	return sum, ok
}

func (r *reader) artifacts(node *yaml.Node) ([]Artifact, error) {
	return named(node, maxArtifacts, checkPlainName, func(name string, node *yaml.Node) (Artifact, error) {
		a := Artifact{Name: name}
		err := document.Fields(node, document.Table{
			"url":              document.Into(&a.URL, artifactURL),
			"sha256":           a.readChecksums,
			"strip_components": document.Into(&a.StripComponents, document.Count),
			"format":           document.Into(&a.Bare, isBareFormat),
		})
		switch {
		case err != nil:
		case a.URL == "":
			err = errors.New("url is missing; give the address of an archive or a program")
		case a.StripComponents > maxStripComponents:
			err = fmt.Errorf("strip_components is over the limit of %d; write how many folders lead to the files", maxStripComponents)
		case a.Bare && a.StripComponents > 0:
			err = errors.New("a file has no folders to strip; remove strip_components or format")
		case a.SHA256 == "" && a.Sums == nil:
			r.warn(node.Line, "artifact %s has no sha256, so nodes that fetch it at different times may run different builds", name)
		}
		return a, err
	})
}

func artifactURL(node *yaml.Node) (string, error) {
	address, err := document.String(node)
	address = strings.TrimSpace(address)
	scheme, _, _ := strings.Cut(address, "://")
	switch {
	case err != nil:
	case len(address) > maxURLBytes:
		err = fmt.Errorf("it is over the limit of %d KiB; shorten it", maxURLBytes>>10)
	case !slices.Contains(urlSchemes, strings.ToLower(scheme)):
		err = document.Mismatch(node, "a URL that starts with https://, http:// or file://")
	}
	return address, err
}

func (a *Artifact) readChecksums(node *yaml.Node) (err error) {
	if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
		a.SHA256, err = checksum(node)
		return err
	}
	a.Sums = map[Arch]string{}
	return document.Entries(node, func(key, value *yaml.Node) (err error) {
		if !slices.Contains(arches, Arch(key.Value)) {
			return document.Errorf(key, "%s is not an architecture; write amd64 for x86_64, arm64 for aarch64, or another of Go's names", document.QuoteName(key.Value))
		}
		a.Sums[Arch(key.Value)], err = checksum(value)
		return document.InField(key.Value, value, err)
	})
}

func isBareFormat(node *yaml.Node) (bool, error) {
	if node.Value != "file" && node.Value != "archive" {
		return false, document.Mismatch(node, "file for a bare program, or archive; the kind of archive is told from its content")
	}
	return node.Value == "file", nil
}

// commonArches returns the architectures that have a checksum in every artifact, or nil for all.
func commonArches(artifacts []Artifact) (common []Arch) {
	for _, a := range artifacts {
		if a.Sums == nil {
			continue
		}
		if common == nil {
			common = slices.Sorted(maps.Keys(a.Sums))
		}
		common = slices.DeleteFunc(common, func(arch Arch) bool { return a.Sums[arch] == "" })
	}
	return common
}
