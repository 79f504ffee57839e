package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// A map names its nodes up to maxNamed. Past maxCells, a cell holds several.
	maxNamed = 60
	maxCells = 1000
	// troubledShown is how many nodes are spelt out below a map.
	troubledShown = 10
	// oldReasons is the age from which a page admits that its reasons lag.
	oldReasons = 15 * time.Second
)

// standing is a node's worst reason among some sets.
type standing struct {
	Node   types.NodeName
	Look   look
	Detail string
	// Set is the name of the set that gives the reason, or empty.
	Set string
	// Override is the number, from 1, of the set's override that matches the node.
	Override int
}

func standingOf(v plan.Verdict, set string) standing {
	return standing{Node: v.Node, Look: reasonLooks.of(v.Reason), Detail: v.Detail, Set: set, Override: v.Override}
}

// standings is where the nodes stand with some sets.
type standings struct {
	// all is in name order. It includes nodes that have pods and no labels key.
	all []standing
	// caveat says what is missing or old, if anything.
	caveat string
}

// caveat describes the gaps in some findings.
func caveat(sets []api.Set, found map[types.SetRef]*finding, now time.Time) string {
	if missing := len(sets) - len(found); missing > 0 {
		return fmt.Sprintf("Incomplete: the reasons of %s have not been worked out yet.", words.GroupedCount(missing, "set"))
	}
	var age time.Duration
	for _, f := range found {
		age = max(age, now.Sub(f.at))
	}
	if age < oldReasons {
		return ""
	}
	return fmt.Sprintf("Some reasons here are up to %s old.", age.Truncate(oldReasons)+oldReasons)
}

// stand works out each node's worst reason. For the whole fleet, a node that is
// down or unreadable says so even if no set selects it.
func stand(roster []member, sets []api.Set, found map[types.SetRef]*finding, wholeFleet bool) standings {
	rest := reasonLooks[status.NotSelected]
	if len(found) < len(sets) {
		rest = reasonLooks[unknown]
	}
	all, place := make([]standing, len(roster)), make(map[types.NodeName]int, len(roster))
	for i, m := range roster {
		all[i], place[m.name] = standing{Node: m.name, Look: rest}, i
		if wholeFleet && m.labels == nil {
			all[i].Look, all[i].Detail = reasonLooks[status.InvalidLabels], "the node's labels cannot be read"
		} else if wholeFleet && m.state == api.Down {
			all[i].Look, all[i].Detail = reasonLooks[status.NotReady], "the node is down"
		}
	}
	for _, set := range sets {
		f := found[set.SetRef]
		if f == nil {
			continue
		}
		for v := range f.all() {
			i, ok := place[v.Node]
			if !ok {
				i = len(all)
				all, place[v.Node] = append(all, standing{Node: v.Node, Look: rest}), i
			}
			if reasonLooks.of(v.Reason).rank < all[i].Look.rank {
				all[i] = standingOf(v, set.Name)
			}
		}
	}
	if len(all) > len(roster) {
		slices.SortFunc(all, func(a, b standing) int { return cmp.Compare(a.Node, b.Node) })
	}
	return standings{all: all, caveat: caveat(sets, found, time.Now())}
}

// cell is one square of a map.
type cell struct {
	look
	Name        types.NodeName
	Title, Link string
}

// fleetMap draws nodes in name order.
type fleetMap struct {
	Cells   []cell
	Named   bool
	PerCell int
	Legend  []tally
	Caveat  string
	// Troubled holds the worst of the TroubledCount nodes that need a look.
	Troubled      []standing
	TroubledCount int
	TroubledLink  string
	ShowSets      bool
}

// drawMap links to the node list, narrowed by a filter that names a set or none.
func drawMap(st standings, base filter) fleetMap {
	m := fleetMap{Named: len(st.all) <= maxNamed, PerCell: max(1, (len(st.all)+maxCells-1)/maxCells), Caveat: st.caveat, ShowSets: base.Set == ""}
	worse := func(a, b standing) int { return cmp.Compare(a.Look.rank, b.Look.rank) }
	for group := range slices.Chunk(st.all, m.PerCell) {
		worst := slices.MinFunc(group, worse)
		c := cell{look: worst.Look, Name: group[0].Node, Title: fmt.Sprintf("%s: %s", worst.Node, worst.Look.Word), Link: nodeLink(worst.Node)}
		if len(group) > 1 {
			span := base
			span.From, span.To = string(group[0].Node), string(group[len(group)-1].Node)
			c.Title, c.Link = fmt.Sprintf("%s to %s; the worst is %s", span.From, span.To, c.Title), span.link()
		}
		m.Cells = append(m.Cells, c)
	}
	counts := map[status.Reason]int{}
	var troubled []standing
	for _, s := range st.all {
		counts[status.Reason(s.Look.Word)]++
		if s.troubled() {
			troubled = append(troubled, s)
		}
	}
	m.Legend = tallies(reasonLooks, counts, base.linkTo)
	// The reasons share the rows, so that a common one does not hide the rest.
	slices.SortStableFunc(troubled, worse)
	share, taken := max(1, troubledShown/max(1, countTroubled(m.Legend))), map[string]int{}
	for _, s := range troubled {
		taken[s.Look.Word]++
		if taken[s.Look.Word] <= share || len(troubled) <= troubledShown {
			m.Troubled = append(m.Troubled, s)
		}
	}
	m.TroubledCount, m.TroubledLink = len(troubled), base.linkTo(anyTrouble)
	return m
}

func (l look) troubled() bool     { return l.Tone == bad || l.Tone == warn }
func (s standing) troubled() bool { return s.Look.troubled() }

func countTroubled(legend []tally) (n int) {
	for _, t := range legend {
		if t.troubled() {
			n++
		}
	}
	return n
}
