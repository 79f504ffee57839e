package ds_test

import (
	"testing"

	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestPlace(t *testing.T) {
	var (
		none        types.SetRef
		logs, audit = types.SetRef{Kind: types.DaemonSet, ID: "logs"}, types.SetRef{Kind: types.DaemonSet, ID: "audit"}
		api, web    = types.SetRef{Kind: types.ReplicationController, ID: "api"}, types.SetRef{Kind: types.ReplicationController, ID: "web"}
	)
	for name, test := range map[string]struct {
		set   types.SetRef
		node  ds.Node
		move  ds.Move
		other types.SetRef
	}{
		"a stranger":                {logs, ds.Node{Owner: audit}, ds.Ignore, none},
		"a free node":               {logs, ds.Node{Selected: true, Rivals: []ds.Rival{{Set: audit}}}, ds.Gain, none},
		"an older rival":            {logs, ds.Node{Selected: true, Rivals: []ds.Rival{{Set: audit, Older: true}}}, ds.Yield, audit},
		"an older, full rival":      {logs, ds.Node{Selected: true, Rivals: []ds.Rival{{Set: api, Older: true, Full: true}}}, ds.Gain, none},
		"the owner beats the older": {logs, ds.Node{Selected: true, Owner: logs, Rivals: []ds.Rival{{Set: audit, Older: true}}}, ds.Keep, none},
		"another's pod":             {logs, ds.Node{Selected: true, Owner: audit}, ds.Yield, audit},
		"in grace":                  {logs, ds.Node{Selected: true, Owner: audit, Tenure: ds.InGrace}, ds.Wait, audit},
		"unwanted":                  {logs, ds.Node{Selected: true, Owner: audit, Tenure: ds.Unwanted}, ds.Gain, audit},
		"two controllers":           {api, ds.Node{Selected: true, Owner: web, Tenure: ds.Unwanted}, ds.Ignore, web},
		"a deleted controller":      {api, ds.Node{Selected: true, Owner: web, Tenure: ds.Orphaned}, ds.Gain, web},
		"unselected":                {logs, ds.Node{Owner: logs}, ds.Lose, none},
		"an heir":                   {logs, ds.Node{Owner: logs, Draining: true, Rivals: []ds.Rival{{Set: audit}}}, ds.HandOver, audit},
		"no replica on a drain":     {logs, ds.Node{Owner: logs, Draining: true, Rivals: []ds.Rival{{Set: api}}}, ds.Lose, none},
		"no heir that is full":      {logs, ds.Node{Owner: logs, Rivals: []ds.Rival{{Set: api, Full: true}}}, ds.Lose, none},
	} {
		if move, other := ds.Place(test.set, test.node); move != test.move || other != test.other {
			t.Errorf("%s: got move %d for %q, want %d for %q", name, move, other.ID, test.move, test.other.ID)
		}
	}
}
