package rc_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func Example() {
	spec, err := rc.Parse("app", []byte("{replicas_desired: 2, node_selector: role=web, manifest: {id: app}}"))
	if err != nil {
		panic(err)
	}
	decision := rc.Plan(rc.Input{
		Desired:    spec.Replicas,
		Replicas:   []rc.Replica{{Node: "web1", Healthy: true, Available: true}},
		Candidates: []types.NodeName{"web2", "web3"},
	})
	fmt.Println(decision.Add)
	// Output: [web2]
}

const shared = "node_selector: a\nmanifest: {id: app}\n"

func TestParseDefaultsAndStrategies(t *testing.T) {
	for line, static := range map[string]bool{
		"":                                      false,
		"allocation_strategy: dynamic_strategy": false,
		"allocation_strategy: static_strategy":  true,
		`allocation_strategy: ""`:               true,
	} {
		spec, err := rc.Parse("app", []byte(shared+"replicas_desired: 0\n"+line))
		if err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		if spec.Static != static || spec.Replicas != 0 || spec.ReplaceAfter != 5*time.Minute || spec.Manifest.ID != "app" {
			t.Errorf("%q gives %+v", line, spec)
		}
	}
}

func TestParseRefusals(t *testing.T) {
	for lines, want := range map[string]string{
		"":                     "replicas_desired is missing",
		"replicas_desired:":    "replicas_desired is missing",
		"replicas_desired: -1": "replicas_desired",
		"replicas: 3":          "replicas_desired",
		"replicas_desired: 1\nallocation_strategy: dynamic":   "write dynamic_strategy or static_strategy",
		"replicas_desired: 1\npod_labels: {daemon_set_id: x}": "names a pod's owner",
	} {
		if _, err := rc.Parse("app", []byte(shared+lines)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want an error with %q", lines, err, want)
		}
	}
}

func TestPlan(t *testing.T) {
	type nodes = []types.NodeName
	ok := func(node types.NodeName) rc.Replica { return rc.Replica{Node: node, Healthy: true, Available: true} }
	misplaced := rc.Replica{Node: "a", Misplaced: true, Healthy: true, Available: true}
	for name, test := range map[string]struct {
		in   rc.Input
		want rc.Decision
	}{
		"short": {rc.Input{Desired: 3, Candidates: nodes{"a"}}, rc.Decision{Add: nodes{"a"}, Unplaced: 2}},
		"scale down": {
			rc.Input{Desired: 1, Lowered: 3, Replicas: []rc.Replica{misplaced, {Node: "b"}, ok("c"), ok("d")}},
			rc.Decision{ScaleDown: nodes{"a", "b", "d"}},
		},
		"pinned stays":     {rc.Input{Lowered: 1, Replicas: []rc.Replica{{Node: "a", Pinned: true}}}, rc.Decision{}},
		"a move begins":    {rc.Input{Desired: 1, Replicas: []rc.Replica{misplaced}, Candidates: nodes{"b"}}, rc.Decision{Add: nodes{"b"}}},
		"a move waits":     {rc.Input{Desired: 1, Replicas: []rc.Replica{misplaced, {Node: "b", Healthy: true}}}, rc.Decision{}},
		"a move ends":      {rc.Input{Desired: 1, Replicas: []rc.Replica{misplaced, ok("b")}}, rc.Decision{Replaced: nodes{"a"}}},
		"static stays":     {rc.Input{Desired: 1, Static: true, Replicas: []rc.Replica{misplaced}, Candidates: nodes{"b"}}, rc.Decision{}},
		"a surplus goes":   {rc.Input{Desired: 1, Replicas: []rc.Replica{{Node: "a"}, ok("b")}}, rc.Decision{Replaced: nodes{"a"}}},
		"a doubtful stays": {rc.Input{Desired: 1, Replicas: []rc.Replica{{Node: "a"}, {Node: "b"}}}, rc.Decision{}},
	} {
		if diff := cmp.Diff(test.want, rc.Plan(test.in), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
