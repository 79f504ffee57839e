package farm

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/consul/mirror"
)

// outagePager decides when one farm triggers and resolves consul_unreachable.
// All farms share that alert's key, and a trigger after any farm's resolve opens
// a second incident. So a farm triggers only while its outage lasts, and waits a
// little before it resolves, for the others to recover too.
type outagePager struct {
	// after is how long a fault must last, and the time between triggers.
	after time.Duration

	// triggeredAt is zero unless the alert is open. recoveredAt is when the farm
	// was first free of faults since then.
	triggeredAt, recoveredAt time.Time
}

type pagerMove uint8

const (
	keepQuiet pagerMove = iota
	trigger
	resolve
)

// see takes the farm's oldest fault, which may be none.
func (p *outagePager) see(fault mirror.Fault, now time.Time) pagerMove {
	open := !p.triggeredAt.IsZero()
	switch {
	case fault.Err != nil && now.Sub(fault.Since) >= p.after:
		p.recoveredAt = (time.Time{})
		if !open || now.Sub(p.triggeredAt) >= p.after {
			p.triggeredAt = now
			return trigger
		}
	case fault.Err != nil || !open:
	case p.recoveredAt.IsZero():
		p.recoveredAt = now
	case now.Sub(p.recoveredAt) >= p.after/4:
		*p = outagePager{after: p.after}
		return resolve
	}
	return keepQuiet
}
