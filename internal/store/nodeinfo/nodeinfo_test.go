package nodeinfo

import (
	"encoding/json"
	"testing"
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
