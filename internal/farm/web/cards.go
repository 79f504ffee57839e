package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// How much a page shows before it offers the rest.
const (
	alertsShown = 5
	sharedShown = 8
)

type alertList struct {
	Cards   []alertCard
	Total   int
	AllLink string
}

// alertCard is an open alert, with what a person needs to act on it.
type alertCard struct {
	api.Alert
	Look   look
	Advice string
	// Sides are the two sets of a contention or an overlap.
	Sides []side
	// Shared holds the first of the SharedCount nodes that both sides select.
	Shared      []types.NodeName
	SharedCount int
	SharedLink  string
}

type side struct {
	Name, Selects string
	// Newcomer is set for the younger of the two.
	Newcomer bool
}

func (s *site) alertList(records []api.Alert, all bool, allLink string) alertList {
	records = slices.DeleteFunc(records, func(r api.Alert) bool { return r.Resolved })
	l := alertList{Total: len(records), AllLink: allLink}
	for i, record := range records {
		if i >= alertsShown && !all {
			break
		}
		// Finding shared nodes takes a pass over the fleet.
		l.Cards = append(l.Cards, s.alertCard(record, i < alertsShown))
	}
	return l
}

func (s *site) alertCard(record api.Alert, findShared bool) alertCard {
	card := alertCard{Alert: record, Advice: record.Description, Look: look{Word: string(record.Severity), Tone: bad, Mark: "✕"}}
	if record.Severity == alerting.Warning {
		card.Look.Tone, card.Look.Mark = warn, "▲"
	}
	if len(record.Sets) != 2 {
		return card
	}
	a, b := record.Sets[0].String(), record.Sets[1].String()
	for _, name := range []string{a, b} {
		card.Sides = append(card.Sides, side{Name: name, Selects: record.Details[name], Newcomer: name == record.Details["younger"]})
	}
	// The sides say this already.
	card.Advice = strings.TrimPrefix(card.Advice, fmt.Sprintf("%s selects %s; %s selects %s. ", a, record.Details[a], b, record.Details[b]))
	if record.Name != string(alertbook.Contention) {
		return card
	}
	card.SharedLink = filter{Set: a, Rival: b}.link()
	if findShared {
		s.findShared(&card)
	}
	if names := record.Details["nodes"]; card.SharedCount > 1 && strings.HasSuffix(card.Summary, " on "+names) {
		card.Summary = strings.TrimSuffix(card.Summary, names) + words.GroupedCount(card.SharedCount, "node")
	}
	return card
}

func (s *site) findShared(card *alertCard) {
	a, b := s.spec(card.Sets[0]), s.spec(card.Sets[1])
	for _, m := range s.roster() {
		if m.selectedBy(a) && m.selectedBy(b) {
			card.SharedCount++
			if card.SharedCount <= sharedShown {
				card.Shared = append(card.Shared, m.name)
			}
		}
	}
}
