package farm

import (
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul/mirror"
)

func TestBlipsAfterAnOutageNeitherRepeatNorProlongItsAlert(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	pager, moves := outagePager{after: time.Minute}, map[int]pagerMove{}
	for second := range 400 {
		now := start.Add(time.Duration(second) * time.Second)
		var fault mirror.Fault
		if second < 171 {
			fault = mirror.Fault{Err: errors.New("outage"), Since: start}
		} else if second%10 == 0 {
			fault = mirror.Fault{Err: errors.New("blip"), Since: now}
		}
		if move := pager.see(fault, now); move != keepQuiet {
			moves[second] = move
		}
	}
	if want := (map[int]pagerMove{60: trigger, 120: trigger, 186: resolve}); !maps.Equal(moves, want) {
		t.Errorf("the moves, by second, are %v; want %v", moves, want)
	}
}
