package report

import (
	"encoding/json"
	"errors"
	"testing"
)

func TestParseCluster(t *testing.T) {
	if got, err := ParseCluster([]byte(`{"format":1,"id":"abc","added_later":true}`)); err != nil || got != (Cluster{Format: 1, ID: "abc"}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for value, newer := range map[string]bool{
		`{"format":2,"id":"abc"}`:   true,
		`{"id":{"a":1},"format":2}`: true,
		``:                          false,
		`{"id":"abc"}`:              false,
		`{"format":1}`:              false,
		`{"format":1,"id":"a/b"}`:   false,
	} {
		if _, err := ParseCluster([]byte(value)); err == nil || errors.Is(err, ErrNewerFormat) != newer {
			t.Errorf("%s gives %v", value, err)
		}
	}
}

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
