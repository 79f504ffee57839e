package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// unfinished is a label that no node has. A set whose selection is only partly carried over asks for it.
	unfinished = "selector-is-unfinished"
	hostname   = "kubernetes.io/hostname"
)

// publishedAs gives the labels that every agent publishes, by the names that every kubelet uses.
var publishedAs = map[string]string{
	"kubernetes.io/os": "dsfarm.io/os", "beta.kubernetes.io/os": "dsfarm.io/os",
	"kubernetes.io/arch": "dsfarm.io/arch", "beta.kubernetes.io/arch": "dsfarm.io/arch",
}

// A condition is one test of a node's label.
type condition struct {
	key, operator string
	values        []string
}

var labelWord = regexp.MustCompile(`^[\w./-]*$`)

// text returns the condition in a selector's grammar, or false if that cannot say it.
func (t condition) text() (string, bool) {
	key, values := cmp.Or(publishedAs[t.key], t.key), slices.Compact(slices.Sorted(slices.Values(t.values)))
	var text string
	switch sign := map[string]string{"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[t.operator]; {
	case key == "" || !labelWord.MatchString(key+strings.Join(values, "")):
		return "", false
	case t.operator == "Exists" && len(values) == 0:
		text = key
	case t.operator == "DoesNotExist" && len(values) == 0:
		text = "!" + key
	case sign != "" && len(values) == 1:
		text = key + sign + values[0]
	case (t.operator == "In" || t.operator == "NotIn") && len(values) > 1:
		text = fmt.Sprintf("%s %s (%s)", key, strings.ToLower(t.operator), strings.Join(values, ","))
	default:
		return "", false
	}
	_, err := labels.ParseSelector(text)
	return text, err == nil
}

// conjoin returns the selector for all of some conditions, or false if one cannot be carried over.
func (c *converter) conjoin(conditions []condition) (string, bool) {
	var texts []string
	for _, t := range conditions {
		text, ok := t.text()
		if !ok {
			return "", false
		}
		texts = append(texts, text)
	}
	for _, t := range conditions {
		switch {
		case publishedAs[t.key] != "":
			c.notes.add(Changed, t.key, "agents publish this as "+publishedAs[t.key])
		case t.key == hostname:
			if t.operator == "NotIn" { // Every node has it in Kubernetes. One without it here may be the one that is ruled out.
				texts = append(texts, hostname)
			}
			c.notes.add(ToDo, hostname, "no node has this label until you write it, and a node without it is left out; node_name chooses one node")
		case t.operator == "NotIn" || t.operator == "DoesNotExist":
			c.notes.add(ToDo, shown(t.key), "a node without this label is selected, so write it on the nodes to leave out before you apply")
		default:
			c.notes.add(ToDo, shown(t.key), "no node has this label until you write it, with dsfarm label")
		}
	}
	return strings.Join(texts, ","), true
}

// selection errs toward fewer nodes. A demand that it cannot carry over selects none.
func (c *converter) selection() {
	c.out.NodeName = scalar(c.pod.get("nodeName").text())
	var conditions []condition
	nodeSelector := c.pod.get("nodeSelector")
	for _, f := range nodeSelector.entries() {
		conditions = append(conditions, condition{f.name, "In", []string{f.text()}})
	}
	selector, carried := c.conjoin(conditions)
	var lost []field
	if !carried {
		lost = append(lost, nodeSelector)
	}
	lost = append(lost, c.affinity(c.pod.get("affinity"))...)
	for _, f := range lost {
		c.note(ToDo, f, "dsfarm cannot select nodes this way, so the set selects none; put a selector in the place of %s", unfinished)
	}
	if lost != nil {
		selector = strings.TrimPrefix(selector+","+unfinished, ",")
	}
	if selector == "" && len(c.out.NodeAffinity) == 1 {
		selector, c.out.NodeAffinity = string(c.out.NodeAffinity[0]), nil
	}
	everywhere := selector == "" && c.out.NodeAffinity == nil && c.out.NodeName == ""
	if everywhere {
		c.notes.add(ToDo, "", "the DaemonSet has no selector, so the set selects every node of the datacenter; narrow node_selector if that is too many")
	}
	if everywhere || selector != "" {
		c.out.NodeSelector = new(scalar(selector))
	}
}

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

// affinity returns the demands that it could not carry over, which include any that it does not know.
func (c *converter) affinity(f field) (lost []field) {
	for _, name := range []string{"nodeAffinity", "podAffinity", "podAntiAffinity"} {
		if wish := f.get(name, preferred); wish.asks() {
			c.note(Dropped, wish, "a preference does not change which nodes get a daemon")
		}
	}
	if demand := f.get("nodeAffinity", required); demand.present() {
		terms := demand.get("nodeSelectorTerms").items()
		failed := slices.DeleteFunc(slices.Clone(terms), func(term field) bool { return c.term(term, len(terms) == 1) })
		if len(failed) == len(terms) {
			demand.consume()
			lost, failed = append(lost, demand), nil
		}
		for _, term := range failed {
			c.note(ToDo, term, "dsfarm cannot select nodes this way, so those that only this term selects are left out")
		}
	}
	return append(lost, f.leftovers()...)
}

// term carries over all of one alternative, or none of it. Only the sole one can name a node.
func (c *converter) term(f field, sole bool) bool {
	conditions, byField := readConditions(f.get("matchExpressions")), readConditions(f.get("matchFields"))
	named := len(byField) == 1 && sole && c.out.NodeName == "" && byField[0].key == "metadata.name" && byField[0].operator == "In" &&
		len(byField[0].values) == 1 && types.CheckName(byField[0].values[0]) == nil
	if f.leftovers() != nil || !named && (byField != nil || conditions == nil) {
		return false
	}
	selector, carried := c.conjoin(conditions)
	if !carried {
		return false
	}
	if named {
		c.out.NodeName = scalar(byField[0].values[0])
	}
	if selector != "" {
		c.out.NodeAffinity = append(c.out.NodeAffinity, scalar(selector))
	}
	return true
}

func readConditions(list field) (all []condition) {
	for _, f := range list.items() {
		t := condition{key: f.get("key").text(), operator: f.get("operator").text()}
		for _, value := range f.get("values").items() {
			t.values = append(t.values, value.text())
		}
		all = append(all, t)
	}
	return all
}
