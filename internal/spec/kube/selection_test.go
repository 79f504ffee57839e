package kube_test

import (
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/kube"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

func affinity(terms string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}},"
}

func term(key, operator, values string) string {
	return "{matchExpressions: [{key: " + key + ", operator: " + operator + ", values: [" + values + "]}]},"
}

var nodes = []struct {
	name   string
	labels labels.Set
}{
	{"bare", labels.Set{}},
	{"web", labels.Set{"role": "web", "dsfarm.io/os": "linux", "dsfarm.io/arch": "amd64", "disks": "2"}},
	{"db", labels.Set{"role": "db", "dsfarm.io/os": "linux", "dsfarm.io/arch": "arm64", "disks": "12", "kubernetes.io/hostname": "db"}},
}

func (r result) selected() (names []string) {
	for _, n := range nodes {
		if r.spec.Selector.Matches(n.labels) && (r.spec.NodeName == "" || string(r.spec.NodeName) == n.name) {
			names = append(names, n.name)
		}
	}
	return names
}

func TestSelectorsAndAffinityChooseTheSameNodes(t *testing.T) {
	for fields, want := range map[string][]string{
		"":                           {"bare", "web", "db"},
		"nodeName: db,":              {"db"},
		"nodeSelector: {role: web},": {"web"},
		"nodeSelector: {kubernetes.io/os: linux, beta.kubernetes.io/arch: arm64},":    {"db"},
		affinity(term("role", "In", "web, db")):                                       {"web", "db"},
		affinity(term("role", "NotIn", "web")):                                        {"bare", "db"},
		affinity(term("role", "Exists", "")):                                          {"web", "db"},
		affinity(term("role", "DoesNotExist", "") + term("disks", "Gt", "'8'")):       {"bare", "db"},
		"nodeSelector: {role: db}," + affinity(term("disks", "Lt", "'8'")):            nil,
		affinity("{matchFields: [{key: metadata.name, operator: In, values: [db]}]}"): {"db"},
		affinity(term("kubernetes.io/hostname", "NotIn", "web")):                      {"db"},
	} {
		r := convert(t, withPod(fields))
		r.equal(r.selected(), want)
	}
	convert(t, withPod("")).noted(kube.ToDo, "selects every node")
	convert(t, withPod(affinity(term("role", "NotIn", "web")))).noted(kube.ToDo, "role: a node without this label is selected")
}

func TestASelectorThatCannotBeCarriedOverSelectsFewerNodesAndSaysSo(t *testing.T) {
	const byName = "{matchFields: [{key: metadata.name, operator: NotIn, values: [db]}]},"
	for _, fields := range []string{
		affinity(byName), affinity(""), affinity("{}"), affinity(term("role", "Like", "w")), affinity(term("role", "In", "")),
		affinity(term("role", "In", "'web),x notin (y'")), affinity(term("disks", "Gt", "many")),
		affinity("{matchExpressions: [{key: role, operator: Exists}], matchPhase: [full]}"),
		"nodeSelector: {role: 'web,!x'},",
		"affinity: {nodeAffinity: {requiredDuringSchedulingRequiredDuringExecution: {nodeSelectorTerms: [" + term("role", "In", "web") + "]}}},",
		"nodeSelector: {role: web}, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}},",
		"nodeName: db, affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}},",
	} {
		r := convert(t, withPod(fields))
		r.equal(r.selected(), []string(nil))
		r.noted(kube.ToDo, "the set selects none")
	}
	r := convert(t, withPod(affinity(byName+term("role", "In", "web"))))
	r.equal(r.selected(), []string{"web"})
	r.noted(kube.ToDo, "nodeSelectorTerms[0]", "left out")

	r = convert(t, withPod("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}},"))
	r.equal(r.selected(), []string{"bare", "web", "db"})
	r.noted(kube.Dropped, "a preference")
}

func TestTolerations(t *testing.T) {
	for list, want := range map[string][]string{
		"{key: gpu}, {operator: Exists}":           {"*"},
		"{operator: Exists, effect: NoSchedule}":   {"*"},
		"{operator: Exists, effect: NoExecute}":    nil,
		"{key: gpu, effect: PreferNoSchedule}":     nil,
		"{effect: NoSchedule}":                     nil,
		"{key: gpu, value: big}, {key: gpu}":       {"gpu"},
		"{key: '*'}":                               {"_"},
		"{key: ops.example/gpu, operator: Exists}": {"ops.example_gpu"},
		"{key: node.kubernetes.io/unschedulable}, {key: node.kubernetes.io/not-ready}, {key: node.kubernetes.io/pid-pressure}": {"cordoned", "not_ready"},
	} {
		r := convert(t, withPod("tolerations: ["+list+"],"))
		r.equal(r.spec.Tolerations, want)
	}
	convert(t, withPod("tolerations: [{key: gpu, value: big}],")).noted(kube.Changed, "whatever its value")
}
