package nodeinfo

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestHealthKeepsP2sFieldNames(t *testing.T) {
	const p2 = `{"Id":"logship","Node":"web1","Service":"logship","Status":"passing","Time":"2030-01-02T03:04:05Z","Expires":"2030-01-02T03:05:05Z"`
	var health Health
	if err := json.Unmarshal([]byte(p2+"}"), &health); err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(health); string(got) != p2+`,"Restarts":0}` {
		t.Errorf("got %s", got)
	}
}

func TestUnreportedConditionIsFalse(t *testing.T) {
	node := Node{Conditions: []Condition{{Type: OutOfDisk, Status: true}}}
	if !node.Condition(OutOfDisk).Status || node.Condition(Ready) != (Condition{Type: Ready}) {
		t.Errorf("got %+v and %+v", node.Condition(OutOfDisk), node.Condition(Ready))
	}
}

func TestLacks(t *testing.T) {
	needs := []types.Feature{FeatureDocker, FeatureExec, FeatureHoist, FeatureHoistVersion}
	for record, want := range map[string][]types.Feature{
		`{}`:                             {FeatureDocker, FeatureHoistVersion},
		`{"features":["docker","exec"]}`: {FeatureHoist, FeatureHoistVersion},
		`{"features":["docker","exec","hoist","hoist/version","newer"]}`: nil,
	} {
		var node Node
		if err := json.Unmarshal([]byte(record), &node); err != nil {
			t.Fatal(err)
		}
		if got := node.Lacks(needs); !reflect.DeepEqual(got, want) {
			t.Errorf("%s lacks %q, want %q", record, got, want)
		}
	}
}
