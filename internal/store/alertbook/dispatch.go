package alertbook

import (
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Linger keeps a finished record until every farm has seen it. A farm can then
// tell one that the leader deleted from one that Consul lost.
const Linger = 3 * time.Second

// Desk is all that the leader looks at to decide where alerts go.
type Desk struct {
	// Records have their Audiences, unless they are silenced.
	Records  []Stored
	Silences Silences
	Routing  Routing
	// Known are the destinations that this farm can reach, with those that farm.yaml has ceased to name.
	Known []Destination
	Now   time.Time
}

// Orders are the writes that a desk calls for. Each stands alone, and they go in order.
type Orders struct {
	Writes []kv.Op
	// Stranded are the records to be deleted whose resolve has a destination that is not known.
	Stranded []Stored
	// Next, unless zero, is when time alone calls for another look.
	Next time.Time
}

func (o *Orders) lookAgain(at time.Time) { o.Next = pace.Earliest(o.Next, at) }

// Dispatcher gives alerts their deliveries, keeps the groups, and deletes what is over.
// The zero Dispatcher is ready, and one that takes over needs nothing from the last.
type Dispatcher struct {
	// recent outlasts the records, so that short alerts count toward a burst.
	recent bursts
	// finished holds when each record was first seen to be over.
	finished map[version]time.Time
}

type version struct {
	key   string
	index kv.Index
}

// Decide looks at the desk once.
func (d *Dispatcher) Decide(desk Desk) (orders Orders) {
	d.recent = d.recent.seen(desk.Records, desk.Now)
	burst, finished := d.recent.clone(), map[version]time.Time{}
	groups := groupWrites(desk, &orders)
	for _, stored := range desk.Records {
		had := len(stored.Deliveries)
		stored.Record = stored.Adopted(desk.Known)
		_, silenced := desk.Silences.Covering(stored.Record)
		owed, unknown := desk.owed(stored.Record)
		if !silenced && stored.Group == "" && (!stored.Resolved || len(stored.Deliveries) == 0 || unknown) {
			stored.Record = desk.address(stored.Record, burst)
		}
		if len(stored.Deliveries) > had {
			orders.Writes = append(orders.Writes, stored.Op())
			continue
		}
		if !stored.Resolved || owed {
			continue
		}
		v := version{stored.Entry.Key, stored.Entry.ModifyIndex}
		finished[v] = desk.Now
		if since, ok := d.finished[v]; ok {
			finished[v] = since
		}
		// One that was silenced throughout goes at once, before its silence can end.
		if due := finished[v].Add(Linger); had > 0 && desk.Now.Before(due) {
			orders.lookAgain(due)
			continue
		}
		orders.Writes = append(orders.Writes, kv.Remove(v.key, v.index))
		if unknown {
			orders.Stranded = append(orders.Stranded, stored)
		}
	}
	d.finished, orders.Writes = finished, append(orders.Writes, groups...)
	return orders
}

// owed reports whether a known destination lacks the resolve, and whether an unknown one does.
func (desk Desk) owed(r Record) (known, unknown bool) {
	for _, delivery := range r.Unresolved() {
		is := slices.ContainsFunc(desk.Known, func(to Destination) bool { return to.ID == delivery.ID })
		known, unknown = known || is, unknown || !is
	}
	return known, unknown
}

// address adds the deliveries that the routes call for and the record lacks.
func (desk Desk) address(r Record, burst bursts) Record {
	had := len(r.Deliveries)
	r.Deliveries = slices.Clone(r.Deliveries)
	for i, audience := range r.Audiences {
		for _, to := range desk.Routing.For(audience.Labels) {
			switch at := slices.IndexFunc(r.Deliveries, func(d Delivery) bool { return d.ID == to.ID }); {
			case at < 0:
				delivery := Delivery{ID: to.ID, Sender: to.Name, For: []int{i}, At: desk.Now.UTC(), Grouped: to.Groups && burst.full(r, to.ID)}
				if r.hasSender(to.Name) {
					delivery.Sender += "-" + string(to.ID)
				}
				r.Deliveries = append(r.Deliveries, delivery)
				burst.note(r, delivery)
			case at >= had && !audience.sameOwner(r.Audiences[r.Deliveries[at].For[0]]):
				r.Deliveries[at].For = append(r.Deliveries[at].For, i)
			}
		}
	}
	if len(r.Audiences) > 0 {
		r.Labels, r.RunbookURL = maps.Clone(r.Audiences[0].Labels), r.Audiences[0].RunbookURL
	}
	return r
}
