package wait

import (
	"errors"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
)

// refusedFor is how long a token that has worked must be refused. A server that has
// just started says that it knows no token.
const refusedFor = 15 * time.Second

// Refusals tells a lack of permission from a refusal that passes.
type Refusals struct {
	worked bool
	since  time.Time
}

// After returns r as it is after a look, and whether the look's error is a refusal for good.
func (r Refusals) After(err error, now time.Time) (next Refusals, final bool) {
	if !errors.Is(err, consul.ErrDenied) {
		return Refusals{worked: r.worked || err == nil}, false
	}
	if r.since.IsZero() {
		r.since = now
	}
	return r, !r.worked || now.Sub(r.since) >= refusedFor
}
