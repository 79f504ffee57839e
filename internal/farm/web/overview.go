package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// How much a page shows before it offers the rest.
const (
	alertsShown = 5
	setsShown   = 30
	sharedShown = 8
)

type overview struct {
	Alerts     alertList
	Sets       []setRow
	SetCount   int
	SetStates  []tally
	NodeCount  int
	NodeStates []tally
	Map        fleetMap
}

func (s *site) overview(r *http.Request) (string, overview, *refusal) {
	sets, roster, all := s.sets(), s.roster(), r.URL.Query().Get("all")
	o := overview{SetCount: len(sets), NodeCount: len(roster)}
	o.Alerts = s.alertList(s.alerts(), all == "alerts", "./?all=alerts")

	setStates := map[status.State]int{}
	for _, set := range sets {
		row := newSetRow(set)
		o.Sets = append(o.Sets, row)
		setStates[status.State(row.State.Word)]++
	}
	slices.SortStableFunc(o.Sets, worstFirst)
	if all != "sets" {
		o.Sets = o.Sets[:min(len(o.Sets), setsShown)]
	}
	nodeStates := map[api.NodeState]int{}
	for _, m := range roster {
		nodeStates[m.state]++
	}
	o.SetStates, o.NodeStates = tallies(stateLooks, setStates, nil), tallies(nodeLooks, nodeStates, filter{}.linkToState)
	o.Map = drawMap(stand(roster, sets, s.findings(r.Context(), sets...), true), filter{})
	return "Fleet", o, nil
}

type alertList struct {
	Cards   []alertCard
	Total   int
	AllLink string
}

// alertCard is an open alert, with what a person needs to act on it.
type alertCard struct {
	alertbook.Record
	Look   look
	Advice string
	// Sides are the two sets of a contention or an overlap.
	Sides []side
	// Shared holds the first of the SharedCount nodes that both sides select.
	Shared      []types.NodeName
	SharedCount int
	SharedLink  string
	Commands    []command
}

type side struct{ Name, Selects string }

func (s *site) alertList(records []alertbook.Record, all bool, allLink string) alertList {
	records = slices.DeleteFunc(records, func(r alertbook.Record) bool { return r.Resolved })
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

func (s *site) alertCard(record alertbook.Record, findShared bool) alertCard {
	card := alertCard{Record: record, Advice: record.Description, Look: look{Word: string(record.Severity), Tone: bad, Mark: "✕"}}
	if record.Severity == alerting.Warning {
		card.Look.Tone, card.Look.Mark = warn, "▲"
	}
	switch len(record.Sets) {
	case 1:
		if set, ok := s.set(record.Sets[0]); ok {
			card.Commands = append([]command{s.shell.describe(set.Name)}, s.shell.remedies(set)...)
		}
	case 2:
		a, b := record.Sets[0].String(), record.Sets[1].String()
		card.Sides = []side{{a, record.Details[a]}, {b, record.Details[b]}}
		// The sides say this already.
		card.Advice = strings.TrimPrefix(card.Advice, fmt.Sprintf("%s selects %s; %s selects %s. ", a, record.Details[a], b, record.Details[b]))
		if record.Name != string(alertbook.Contention) {
			break
		}
		card.SharedLink = filter{Set: a, Rival: b}.link()
		if findShared {
			s.findShared(&card)
		}
		if len(card.Shared) > 0 {
			card.Commands = []command{s.shell.explain(a, card.Shared[0])}
		}
		if names := record.Details["nodes"]; card.SharedCount > 1 && strings.HasSuffix(card.Summary, " on "+names) {
			card.Summary = strings.TrimSuffix(card.Summary, names) + words.GroupedCount(card.SharedCount, "node")
		}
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
