package web

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/changelog"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	changesShown = 5
	// effectsShown is how many different effects of one command are spelt out.
	effectsShown = 3
)

// stamp is what the records of one command share, whichever logs they are in.
type stamp struct {
	Time    time.Time
	Author  changelog.Author
	Command string
}

func stampOf(r changelog.Record) stamp { return stamp{r.Time.UTC(), r.Author, r.Command} }

// change is what one person did with one command.
type change struct {
	stamp
	Effects []effect
	// Others counts the objects of the effects that are left out.
	Others int
}

// effect is the objects that a command changed alike.
type effect struct {
	Summary string
	objects []string
}

// Names lists the first of the objects.
func (e effect) Names() string { return words.Some(slices.Sorted(slices.Values(e.objects))) }

func (c *change) add(r changelog.Record) {
	switch at := slices.IndexFunc(c.Effects, func(e effect) bool { return e.Summary == r.Summary }); {
	case at >= 0:
		c.Effects[at].objects = append(c.Effects[at].objects, r.Objects...)
	case len(c.Effects) < effectsShown:
		c.Effects = append(c.Effects, effect{r.Summary, slices.Clone(r.Objects)})
	default:
		c.Others += len(r.Objects)
	}
}

// fleetChanges returns the latest changes to anything, newest first.
func (s *source) fleetChanges() []change {
	var logs []kv.Entry
	s.farm.View().Read(func(state *fleet.State) { logs = state.EntriesUnder(keys.Approvals, keys.Changes) })
	return latestChanges(s.logs.tails(logs))
}

// changesTo returns the latest changes to an object, such as ds/logs, newest first.
func (s *source) changesTo(object string) []change {
	var log kv.Entry
	s.farm.View().Read(func(state *fleet.State) { log = state.Entry(keys.ChangeLog(object)) })
	all := slices.DeleteFunc(changelog.Parse(log.Value), func(r changelog.Record) bool { return !slices.Contains(r.Objects, object) })
	for i := range all {
		all[i].Objects = nil // the page is about it
	}
	return latestChanges(all)
}

// latestChanges merges the records of each of the latest commands, newest first.
func latestChanges(records []changelog.Record) []change {
	stamps := latestStamps(records)
	changes := make([]change, len(stamps))
	for _, r := range records {
		if at := slices.Index(stamps, stampOf(r)); at >= 0 {
			changes[at].stamp = stamps[at]
			changes[at].add(r)
		}
	}
	return changes
}

// latestStamps returns those of the latest commands, newest first.
func latestStamps(records []changelog.Record) (latest []stamp) {
	for _, r := range records {
		if s := stampOf(r); !slices.Contains(latest, s) {
			latest = slices.Insert(latest, 0, s)
			slices.SortStableFunc(latest, func(a, b stamp) int { return b.Time.Compare(a.Time) })
			latest = latest[:min(len(latest), changesShown)]
		}
	}
	return latest
}

// changeLogs keeps the tail of each log, so that a log is parsed only when it changes.
type changeLogs struct {
	mu    sync.Mutex
	byKey map[string]logTail
}

// logTail is the records of the latest commands in a log that has this value.
type logTail struct {
	value   []byte
	records []changelog.Record
}

// tails takes every log, and returns the records of the latest commands in each.
func (c *changeLogs) tails(logs []kv.Entry) (records []changelog.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	byKey := make(map[string]logTail, len(logs))
	for _, log := range logs {
		tail := c.byKey[log.Key]
		if !bytes.Equal(tail.value, log.Value) {
			all := changelog.Parse(log.Value)
			stamps := latestStamps(all)
			tail.records = slices.Clone(slices.DeleteFunc(all, func(r changelog.Record) bool { return !slices.Contains(stamps, stampOf(r)) }))
		}
		tail.value = log.Value
		byKey[log.Key], records = tail, append(records, tail.records...)
	}
	c.byKey = byKey
	return records
}
