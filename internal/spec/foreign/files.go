package foreign

import (
	"errors"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// These say that a whole file is another scheduler's.
var (
	ErrKubernetes = errors.New("this is a Kubernetes file, not a spec; dsfarm convert -f FILE turns a DaemonSet into one")
	ErrNomad      = errors.New("this is a Nomad job, not a spec; dsfarm convert reads only Kubernetes' files, so write the spec by hand, as docs/kubernetes.md shows")
)

// These find the top of a file that is no YAML: HCL, or a chart's template.
var (
	specTop       = regexp.MustCompile(`(?m)^manifest:`)
	kubernetesTop = regexp.MustCompile(`(?m)^apiVersion:`)
	nomadTop      = regexp.MustCompile(`(?m)^[ \t]*job[ \t]+"?[^"\s:]+"?[ \t]*\{`)
)

// Explain returns ErrKubernetes or ErrNomad if that is why data could not be read as a
// spec. Otherwise it returns err.
func Explain(data []byte, err error) error {
	if err == nil {
		return nil
	}
	text, _ := document.Text(data) // What is no text matches nothing.
	roots, _ := document.ParseAll(data)
	if len(roots) == 1 && roots[0].Kind == yaml.SequenceNode {
		roots = roots[0].Content
	}
	has := func(field string) bool {
		return slices.ContainsFunc(roots, func(root *yaml.Node) bool { return hasField(root, field) })
	}
	switch {
	case has("manifest") || specTop.MatchString(text):
		return err
	case has("apiVersion") && has("kind") || roots == nil && kubernetesTop.MatchString(text):
		return ErrKubernetes
	case has("Job") || has("TaskGroups") || nomadTop.MatchString(text):
		return ErrNomad
	}
	return err
}

func hasField(node *yaml.Node, field string) bool {
	for key := range document.Pairs(node) {
		if node.Kind == yaml.MappingNode && key.Value == field {
			return true
		}
	}
	return false
}
