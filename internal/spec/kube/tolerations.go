package kube

import (
	"regexp"
	"slices"
)

// gatesOf gives dsfarm's names for the taints that Kubernetes itself puts on nodes.
var gatesOf = map[string][]scalar{
	"node.kubernetes.io/not-ready":           {"not_ready"},
	"node.kubernetes.io/unreachable":         {"not_ready"},
	"node.kubernetes.io/unschedulable":       {"cordoned"},
	"node.kubernetes.io/disk-pressure":       {"out_of_disk", "inode_pressure"},
	"node.kubernetes.io/memory-pressure":     {},
	"node.kubernetes.io/pid-pressure":        {},
	"node.kubernetes.io/network-unavailable": {},
}

var notInNames = regexp.MustCompile(`[^\w.-]`)

// asName returns text with _ for what a name cannot hold.
func asName(text string) string { return notInNames.ReplaceAllString(text, "_") }

func (c *converter) tolerations() {
	var all []scalar
	for _, f := range c.pod.get("tolerations").items() {
		for _, name := range c.toleration(f) {
			if !slices.Contains(all, name) {
				all = append(all, name)
			}
		}
	}
	if slices.Contains(all, "*") {
		all = []scalar{"*"}
	}
	c.out.Tolerations = all
}

// toleration takes every taint of dsfarm's for one with the effect NoSchedule.
func (c *converter) toleration(f field) []scalar {
	key, operator, effect := f.get("key").text(), f.get("operator").text(), f.get("effect").text()
	gates, builtIn := gatesOf[key]
	switch value := f.get("value").text(); {
	case key == "" && operator != "Exists":
		c.note(Dropped, f, "it names no taint")
		return nil
	case effect == "PreferNoSchedule", effect == "NoExecute" && (key == "" || builtIn):
		c.note(Dropped, f, "dsfarm's taints only keep new pods off, so there is no such effect to tolerate")
		return nil
	case key == "":
		return []scalar{"*"}
	case builtIn && len(gates) == 0:
		c.note(Dropped, f, "dsfarm holds no pod back for this condition")
		return nil
	case builtIn:
		return gates
	case value != "":
		c.remark(Changed, f, "a toleration covers the taint of that name, whatever its value")
	}
	if asName(key) != key {
		c.notes.add(Changed, shown(key), "a taint's name has _ in the place of /")
	}
	return []scalar{scalar(asName(key))}
}
