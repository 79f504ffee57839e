package kube

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// data is what a ConfigMap holds, or the keys alone of a Secret.
type data struct {
	keys   []string
	values map[string]string
	// binary holds the keys that can be files and not variables.
	binary map[string]bool
}

// dataOf returns nil if the files do not have the object.
func (c *converter) dataOf(k kind, name string) *data {
	o := c.find(k, name)
	if o == nil || c.data[o] != nil {
		return c.data[o]
	}
	f, values, binary := c.fieldOf(o, o.String()), map[string]string{}, map[string]bool{}
	f.get("metadata").consume()
	if k == secret {
		for _, entry := range slices.Concat(f.get("data").entries(), f.get("stringData").entries()) {
			values[entry.name] = ""
		}
		c.note(Dropped, f, "a spec says where a secret is, and never holds its value")
	} else {
		for _, entry := range f.get("data").entries() {
			values[entry.name] = entry.text()
		}
		for _, entry := range f.get("binaryData").entries() {
			values[entry.name], binary[entry.name] = read(entry, decodeBase64), true
		}
		c.reportLeftovers(f)
	}
	c.data[o] = &data{slices.Sorted(maps.Keys(values)), values, binary}
	return c.data[o]
}

// value may be asked of an object that is missing.
func (d *data) value(key string) (string, bool) {
	if d == nil {
		return "", false
	}
	value, found := d.values[key]
	return value, found
}

func decodeBase64(node *yaml.Node) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
	if err != nil || node.Kind != yaml.ScalarNode {
		return "", document.Mismatch(node, "base64")
	}
	return string(decoded), nil
}

// missing notes a reference to what the files do not have. The remedy is for one that is not optional.
func (c *converter) missing(ref field, what, remedy string) (optional bool) {
	if optional = ref.get("optional").flag(); optional {
		c.note(Dropped, ref, "%s is optional, and is not in the file", what)
	} else {
		c.note(ToDo, ref, "%s is not in the file, so %s", what, remedy)
	}
	return optional
}

// secretName declares one key of a Secret, and returns the name to look it up by.
func (c *converter) secretName(ref field, name, key string) string {
	if err := errors.Join(types.CheckName(c.namespace()), types.CheckName(name), types.CheckName(key)); err != nil {
		ref.fail(errors.New("a Secret's namespace, name and keys hold only letters, digits, '_', '.' and '-'; correct them"))
	}
	place := inline[placeOut]{placeOut{scalar(fmt.Sprintf("secrets/%s/%s/%s", c.namespace(), name, key))}}
	c.notes.add(ToDo, string(place.Fields.Consul), "put each secret's value at its key in Consul, or give another place under secrets; no pod starts without it")
	if optional := ref.get("optional"); optional.flag() {
		c.note(Changed, optional, "no secret is optional; remove it from the spec if there is none")
	}
	declared := name + "." + key
	for other, taken := c.out.Manifest.Secrets[scalar(declared)]; taken && other != place; other, taken = c.out.Manifest.Secrets[scalar(declared)] {
		declared += "_"
	}
	c.out.Manifest.Secrets[scalar(declared)] = place
	return declared
}
