package spec

import (
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func expression(fields string) string {
	return "node_affinity: [{matchExpressions: [{" + fields + "}]}]"
}

func TestSelection(t *testing.T) {
	fleet := map[types.NodeName]labels.Set{
		"a": {"role": "web", "rack": "07", "gb": "64"},
		"b": {"role": "web", "rack": "7", "gb": "128", "gpu": ""},
		"c": {"role": "db"},
	}
	for fields, want := range map[string]string{
		`node_selector: ""`:                                                         "abc",
		"node_selector: {}":                                                         "abc",
		"node_selector: role=web,rack in (7)":                                       "b",
		"node_selector: '!gpu'":                                                     "ac",
		"node_selector: {role: web, rack: 07}":                                      "a",
		"node_selector: {gpu: '', role: web}":                                       "b",
		"node_selector:\nnode_name: c":                                              "c",
		"node_selector: role=web\nnode_name: c":                                     "",
		"node_affinity: [gpu, {role: db}]":                                          "bc",
		"node_affinity: [gpu, role=db]\nnode_selector: gb":                          "b",
		expression("key: rack, operator: In, values: [07, 9]"):                      "a",
		expression("key: gpu, operator: In, values: [x, '', y, '']"):                "b",
		expression("key: role, operator: NotIn, values: [web, in]"):                 "c",
		expression("key: gpu, operator: Exists"):                                    "b",
		expression("key: gpu, operator: DoesNotExist, values: []"):                  "ac",
		expression("key: gb, operator: Gt, values: ['64']"):                         "b",
		expression("key: gb, operator: Lt, values: [128]"):                          "a",
		expression("key: gb, operator: Exists}, {key: gpu, operator: DoesNotExist"): "a",
	} {
		spec, got := mustParse(t, pod+fields), ""
		for _, node := range []types.NodeName{"a", "b", "c"} {
			if spec.Selects(node, fleet[node]) {
				got += string(node)
			}
		}
		if got != want {
			t.Errorf("%q selects %q, want %q", fields, got, want)
		}
	}
}

func TestASlipNeverSelectsEveryNode(t *testing.T) {
	wantErrors(t, map[string]string{
		pod:                                           "all missing",
		pod + "node_selector:":                        `node_selector: "" for every node`,
		pod + "node_selector: null":                   "all missing",
		pod + "node_selector: #role=web":              "all missing",
		pod + "node_selector: |\n":                    "the block has no text",
		pod + "node_selector: !gpu":                   "put the text in quotes",
		pod + "node_selector: ! gpu":                  "put the text in quotes",
		pod + "node_selector: []":                     "found a list",
		pod + "node_selector: {role: }":               "node_selector.role: found no value",
		pod + "node_affinity: []":                     "no terms",
		pod + "node_affinity: [gpu, ' ']":             "no condition",
		pod + "node_affinity: [{}]":                   "no condition",
		pod + "node_affinity:\n- gpu\n-\n":            "line 4: node_affinity: found no value",
		pod + "node_affinity: [matchExpressions: []]": "no condition",
		pod + "node_affinity: [{matchExpressions: }]": "no condition",
	})
}

func TestAValueCannotAddSelectorSyntax(t *testing.T) {
	const want = "holds only letters"
	wantErrors(t, map[string]string{
		pod + "node_selector: {role: 'web,gpu'}":                            want,
		pod + "node_selector: {'role!': web}":                               want,
		pod + "node_selector: {role: '=web'}":                               want,
		pod + expression("key: role, operator: In, values: ['web,db']"):     want,
		pod + expression("key: role, operator: In, values: ['a),b in (c']"): want,
		pod + expression("key: '!gpu', operator: Exists"):                   want,
		pod + expression("key: gb, operator: Gt, values: ['1,gpu']"):        want,
	})
}

func TestBadSelectors(t *testing.T) {
	wantErrors(t, map[string]string{
		pod + "node_selector: role=web,":                               "line 2: node_selector: ",
		pod + "node_selector: {a: b, a: c}":                            "repeated",
		pod + "node_selector: {'': b}":                                 "key is blank",
		pod + "node_selector: " + strings.Repeat("a,", 9000) + "a":     "16 KiB",
		pod + "node_affinity: [" + strings.Repeat("abcd,", 5000) + "]": "16 KiB",
		pod + "node_affinity: gpu":                                     "a list of terms",
		pod + "node_affinity:\n- gpu\n- a=(":                           "line 4: node_affinity: ",
		pod + "node_affinity: [matchExpression: []]":                   `the nearest valid name is "matchExpressions"`,
		pod + expression("operator: Exists"):                           "key is missing",
		pod + expression("key: a, operator: Equals"):                   "write In, NotIn",
		pod + expression("key: a, operator: NotIn"):                    "NotIn takes one or more values",
		pod + expression("key: a, operator: Exists, values: [b]"):      "Exists takes no values",
		pod + expression("key: a, operator: Gt, values: [1, 2]"):       "exactly one value",
		pod + expression("key: a, operator: Gt, values: [b]"):          "whole number",
	})
}
