package web

import (
	"net/http"
	"slices"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// setsShown is how many sets a page lists before it offers the rest.
const setsShown = 30

type overview struct {
	Alerts     alertList
	Notices    noticeList
	Changes    []change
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
	o.Notices, o.Changes = listNotices(r, "./", s.notices()), s.fleetChanges()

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
