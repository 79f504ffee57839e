package web

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/changelog"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const changesShown = 5

// change is what one person did with one command.
type change struct{ changelog.Record }

// Names lists the first of the objects that were changed.
func (c change) Names() string { return words.Some(c.Objects) }

// fleetChanges returns the latest changes to anything, newest first.
func (s *source) fleetChanges() []change {
	var logs []kv.Entry
	s.farm.View().Read(func(state *fleet.State) { logs = state.EntriesUnder(keys.Approvals, keys.Changes) })
	slices.SortStableFunc(logs, func(a, b kv.Entry) int { return cmp.Compare(b.ModifyIndex, a.ModifyIndex) })
	var all []changelog.Record
	for _, log := range logs[:min(len(logs), changesShown)] {
		all = append(all, changelog.Parse(log.Value)...)
	}
	return latestChanges(all)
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

func latestChanges(records []changelog.Record) (latest []change) {
	slices.SortStableFunc(records, func(a, b changelog.Record) int { return a.Time.Compare(b.Time) })
	for _, record := range slices.Backward(records[max(0, len(records)-changesShown):]) {
		latest = append(latest, change{record})
	}
	return latest
}
