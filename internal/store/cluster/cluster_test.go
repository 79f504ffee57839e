package cluster

import (
	"errors"
	"testing"
)

func TestParseCluster(t *testing.T) {
	if got, err := Parse([]byte(`{"format":1,"id":"abc","added_later":true}`)); err != nil || got != (Identity{Format: 1, ID: "abc"}) {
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
		if _, err := Parse([]byte(value)); err == nil || errors.Is(err, ErrNewerFormat) != newer {
			t.Errorf("%s gives %v", value, err)
		}
	}
}
