package kube

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/foreign"
)

const maxObjects = 2000

// File is the content of one file, and its name for errors.
type File struct {
	Name string
	Data []byte
}

// kind is an object's.
type kind string

const (
	daemonSet kind = "DaemonSet"
	configMap kind = "ConfigMap"
	secret    kind = "Secret"
)

type object struct {
	file            string
	kind            kind
	namespace, name string
	node            *yaml.Node
}

func (o *object) String() string { return shown(string(o.kind)) + "/" + shown(o.name) }

func readObjects(files []File) (all []*object, err error) {
	for _, f := range files {
		roots, err := document.ParseAll(f.Data)
		if err == nil {
			all, err = appendObjects(all, f.Name, roots, "")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, explain(f.Data, err))
		}
	}
	return all, nil
}

var templateAction = regexp.MustCompile(`\{\{-? *(\.Values|\.Release|include |template |if )`)

func explain(data []byte, err error) error {
	switch {
	case errors.Is(foreign.Explain(data, err), foreign.ErrNomad):
		return foreign.ErrNomad
	case templateAction.Match(data):
		return fmt.Errorf("%w; if this is a chart's template, convert what helm template prints", err)
	}
	return err
}

// appendObjects opens lists. The items of a DaemonSetList need not say their kind.
func appendObjects(all []*object, file string, nodes []*yaml.Node, implied kind) (_ []*object, err error) {
	for _, node := range nodes {
		metadata, items := child(node, "metadata"), child(node, "items")
		o := &object{
			file: file, node: node, kind: cmp.Or(kind(word(node, "kind")), implied),
			namespace: word(metadata, "namespace"), name: word(metadata, "name"),
		}
		itemKind, isList := strings.CutSuffix(string(o.kind), "List")
		switch {
		case document.IsNull(node):
		case node.Kind == yaml.SequenceNode:
			all, err = appendObjects(all, file, node.Content, implied)
		case isList && items != nil:
			all, err = appendObjects(all, file, []*yaml.Node{items}, kind(itemKind))
		case child(node, "manifest") != nil && o.kind == "":
			err = document.Errorf(node, "this is a spec already; store it with dsfarm apply")
		case o.kind == "":
			err = document.Errorf(node, "this is no Kubernetes object, as it has no kind; give a file with a DaemonSet")
		case len(all) == maxObjects:
			err = document.Errorf(node, "there are more objects than the limit of %d; keep the DaemonSets and their ConfigMaps", maxObjects)
		default:
			all = append(all, o)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// child returns the value of a map's field, or nil if it is null or there is none.
func child(node *yaml.Node, name string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	for key, value := range document.Pairs(node) {
		if key.Value == name && !document.IsNull(value) {
			return value
		}
	}
	return nil
}

func word(node *yaml.Node, name string) string {
	if value := child(node, name); value != nil {
		return value.Value
	}
	return ""
}

// find returns the object that a DaemonSet means by a name, or nil. One with no namespace
// goes wherever the file is applied. Of two alike, the later replaces the earlier.
func (c *converter) find(k kind, name string) (found *object) {
	for _, o := range c.objects {
		if o.kind != k || o.name != name {
			continue
		}
		exact := o.namespace == c.set.namespace
		if exact || (o.namespace == "" || c.set.namespace == "") && (found == nil || found.namespace != c.set.namespace) {
			found = o
		}
	}
	return found
}
