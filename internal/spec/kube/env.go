package kube

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
)

// environment holds a container's variables by name.
type environment map[string]phrase

const convertAgain = "add it with another -f and convert again"

// environment goes in the kubelet's order: envFrom, then env, where each sees those before it.
func (c *converter) environment(container field) environment {
	env := environment{}
	for _, f := range container.get("envFrom").items() {
		c.envFrom(f, env)
	}
	for _, f := range container.get("env").items() {
		name := f.required("name")
		if strings.HasPrefix(name, "KUBERNETES_SERVICE_") || name == "KUBECONFIG" {
			c.remark(ToDo, f, needsAPI)
		}
		value, ok := c.expand(f.get("value"), env, true), true
		if from := f.get("valueFrom"); from.asks() {
			value, ok = c.valueFrom(from, container)
		}
		if ok && c.spend(f, value.size()) {
			env[name] = value
		}
	}
	return env
}

func (c *converter) envFrom(f field, env environment) {
	prefix, k, ref := f.get("prefix").text(), configMap, f.get("configMapRef")
	if !ref.present() {
		k, ref = secret, f.get("secretRef")
	}
	if !ref.present() {
		return
	}
	name := ref.required("name")
	d := c.dataOf(k, name)
	if d == nil {
		c.missing(ref, string(k)+"/"+shown(name), "its variables are not set; "+convertAgain)
		return
	}
	for _, key := range d.keys {
		value := literal(d.values[key])
		if k == secret {
			value = lookUp(lookup.Secret, c.secretName(ref, name, key))
		}
		if !c.spend(f, len(prefix)+len(key)+value.size()) {
			return
		}
		if !d.binary[key] {
			env[prefix+key] = value
		}
	}
	ref.get("optional").consume()
}

// valueFrom returns false for a variable that stays unset.
func (c *converter) valueFrom(f, container field) (phrase, bool) {
	if ref := f.get("secretKeyRef"); ref.present() {
		name, key := ref.required("name"), ref.required("key")
		c.dataOf(secret, name)
		return lookUp(lookup.Secret, c.secretName(ref, name, key)), true
	}
	if ref := f.get("configMapKeyRef"); ref.present() {
		name, key := ref.required("name"), ref.required("key")
		d := c.dataOf(configMap, name)
		value, found := d.value(key)
		found = found && !d.binary[key]
		if ref.get("optional").consume(); !found {
			c.missing(ref, shown(key)+" of ConfigMap/"+shown(name), "the variable is not set; "+convertAgain)
		}
		return literal(value), found
	}
	return c.downward(f, container)
}

var metadataKey = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.*)'\]$`)

// downward reads a fieldRef or a resourceFieldRef, of a variable or of a file.
func (c *converter) downward(f, container field) (phrase, bool) {
	if ref := f.get("resourceFieldRef"); ref.present() {
		return c.resourceValue(ref, container)
	}
	ref := f.get("fieldRef")
	if !ref.present() {
		return nil, false
	}
	ref.get("apiVersion").consume()
	path := ref.required("fieldPath")
	switch path {
	case "spec.nodeName":
		return lookUp(lookup.NodeName, ""), true
	case "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs":
		return lookUp(lookup.NodeAddress, ""), true
	case "metadata.namespace":
		return literal(c.namespace()), true
	case "spec.serviceAccountName":
		return literal(cmp.Or(word(c.pod.node, "serviceAccountName"), "default")), true
	case "metadata.name":
		c.remark(Changed, f, "a pod has no name of its own, so this is the set's id and the node's name")
		return append(literal(string(c.out.ID)+"-"), lookUp(lookup.NodeName, "")...), true
	}
	if parts := metadataKey.FindStringSubmatch(path); parts != nil {
		return literal(word(child(child(c.template.node, "metadata"), parts[1]), parts[2])), true
	}
	c.note(ToDo, f, "dsfarm has nothing like %s, so it is left out", shown(path))
	return nil, false
}

func (c *converter) resourceValue(ref, container field) (phrase, bool) {
	if name := ref.get("containerName").text(); name != "" {
		container.node = nil
		for _, other := range append(c.pod.get("containers").items(), c.pod.get("initContainers").items()...) {
			if word(other.node, "name") == name {
				container = other
			}
		}
	}
	section, resource, _ := strings.Cut(ref.required("resource"), ".")
	amount := child(child(child(container.node, "resources"), section), resource)
	if amount == nil && section == "requests" { // A request defaults to its limit.
		amount = child(child(child(container.node, "resources"), "limits"), resource)
	}
	if amount == nil {
		c.note(ToDo, ref, "the container does not give that resource an amount, so this is left out")
		return nil, false
	}
	value, err := parseQuantity(amount)
	ref.fail(err)
	unit := cmp.Or(read(ref.get("divisor"), parseQuantity), one)
	return literal(strconv.FormatInt(value.in(unit), 10)), true
}
