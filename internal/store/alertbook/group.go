package alertbook

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

const (
	// A destination that groups gets burstSize alerts of one name in burstWindow, and the rest as one.
	burstSize   = 5
	burstWindow = time.Minute
	// A group is sent once no alert has joined it for gatherQuiet, and after gatherMost in any case.
	gatherQuiet = 3 * time.Second
	gatherMost  = 30 * time.Second
	mostListed  = 100
)

// stream is the alerts of one name to one destination.
type stream struct {
	name string
	to   DestinationID
}

func (s stream) path() string { return s.name + "/group/" + string(s.to) }

// bursts holds when each alert of the last burstWindow was addressed, by its key.
type bursts map[stream]map[string]time.Time

func (b bursts) note(r Record, d Delivery) {
	s := stream{r.Name, d.ID}
	if b[s] == nil {
		b[s] = map[string]time.Time{}
	}
	b[s][r.Key] = d.At
}

func (b bursts) clone() bursts {
	all := bursts{}
	for s, times := range b {
		all[s] = maps.Clone(times)
	}
	return all
}

// seen returns b with the records' deliveries, and without what is too old to count.
func (b bursts) seen(records []Stored, now time.Time) bursts {
	b = b.clone()
	for _, stored := range records {
		for _, delivery := range stored.Deliveries {
			if stored.Group == "" {
				b.note(stored.Record, delivery)
			}
		}
	}
	for _, times := range b {
		maps.DeleteFunc(times, func(_ string, at time.Time) bool { return now.Sub(at).Abs() >= burstWindow })
	}
	return b
}

// full reports whether a destination has had its fill of other alerts with this one's name.
func (b bursts) full(r Record, to DestinationID) bool {
	times := b[stream{r.Name, to}]
	if _, again := times[r.Key]; again {
		return len(times) > burstSize
	}
	return len(times) >= burstSize
}

// group is one stream's grouped alerts that are open, and the record that stands for them.
type group struct {
	stream
	members []Record
	stored  Stored
}

// groupWrites opens the groups that have members, sends again those that have gained
// some, and resolves those that have none left.
func groupWrites(desk Desk, orders *Orders) (writes []kv.Op) {
	groups := map[string]*group{}
	of := func(s stream) *group {
		groups[s.path()] = cmp.Or(groups[s.path()], &group{stream: s})
		return groups[s.path()]
	}
	for _, stored := range desk.Records {
		if stored.Group != "" {
			of(stream{stored.Name, stored.Group}).stored = stored
		}
		for _, delivery := range stored.Deliveries {
			if delivery.Grouped && !stored.Resolved {
				g := of(stream{stored.Name, delivery.ID})
				g.members = append(g.members, stored.Record)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(groups)) {
		g := groups[path]
		switch joined := g.unlisted(); {
		case len(g.members) == 0 && g.open():
			g.stored.Resolved = true
			writes = append(writes, g.stored.Op())
		case len(joined) > 0:
			first, last := slices.MinFunc(joined, time.Time.Compare), slices.MaxFunc(joined, time.Time.Compare)
			// Abs: the last leader's clock may have been far ahead.
			if desk.Now.Sub(last).Abs() < gatherQuiet && desk.Now.Sub(first) < gatherMost {
				orders.lookAgain(desk.Now.Add(gatherQuiet / 6))
			} else {
				writes = append(writes, g.listing(last, desk.Now).Op())
			}
		}
	}
	return writes
}

func (g *group) open() bool { return g.stored.Entry.Exists() && !g.stored.Resolved }

// unlisted returns when each member joined that the group's record does not list yet.
func (g *group) unlisted() (joined []time.Time) {
	listed, _ := g.stored.DeliveryTo(g.to)
	for _, member := range g.members {
		if d, _ := member.DeliveryTo(g.to); !g.open() || d.At.After(listed.At) {
			joined = append(joined, d.At)
		}
	}
	return joined
}

// listing returns the group's record with no receipt, so that it is sent.
func (g *group) listing(last, now time.Time) Stored {
	first := g.members[0]
	var subjects []string
	for _, member := range g.members {
		var sets []string
		for _, set := range member.Sets {
			sets = append(sets, words.Safe(set.String()))
		}
		subjects = append(subjects, strings.Join(sets, " with "))
	}
	cluster, _, _ := strings.Cut(first.Key, "/"+g.name+"/")
	delivery, _ := first.DeliveryTo(g.to)
	record := Record{
		Group: g.to, Deliveries: []Delivery{{ID: g.to, Sender: delivery.Sender, At: last}},
		Alert: alerting.Alert{
			Key: cluster + "/" + g.path(), Name: g.name, Severity: first.Severity, Source: first.Source, StartsAt: now.UTC().Truncate(time.Millisecond),
			Summary: fmt.Sprintf("%s: %s", words.Count(len(subjects), "more "+g.name+" alert"), words.Some(subjects)),
			Description: fmt.Sprintf("More than %d opened within a minute, so they likely have one cause. This page stands for the rest, and resolves when all of them have. "+
				"'dsfarm get alerts -l name=%s' lists them. The first is: %s. They are about %s.", burstSize, g.name, first.Summary, words.First(subjects, mostListed)),
		},
	}
	if g.open() {
		record.StartsAt = g.stored.StartsAt
	}
	entry := g.stored.Entry
	entry.Key = string(keys.Alerts) + g.path()
	return Stored{record, entry}
}
