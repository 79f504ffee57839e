package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const nodesShown = 100

type nodeList struct {
	Filter   filter
	Filtered bool
	// States and Reasons are what the form offers.
	States, Reasons []string
	// Mistake is why the filter cannot be used.
	Mistake string
	// ByName is set if the selector was taken as part of a name.
	ByName bool
	Rows   []nodeRow
	// Total counts the matches on all pages. The rows are First to Last, from 1.
	Total, First, Last     int
	PreviousLink, NextLink string
	Caveat                 string
}

type nodeRow struct {
	standing
	// Host is nil for a node that has pods and no labels key.
	Host *api.Node
}

func (s *site) nodeList(r *http.Request) (string, nodeList, *refusal) {
	f, roster := readFilter(r.URL.Query()), s.roster()
	l := nodeList{Filter: f, Filtered: f != filter{}, States: nodeLooks.words(), Reasons: reasonChoices(f.Reason)}
	keep, byName, err := f.members(roster)
	if err != nil {
		l.Mistake = err.Error()
		return "Nodes", l, nil
	}
	l.ByName = byName
	sets := s.sets()
	if f.Set != "" {
		set, no := named(sets, f.Set)
		if no != nil {
			return "", l, no
		}
		if f.Rival != "" {
			rival, no := named(sets, f.Rival)
			if no != nil {
				return "", l, no
			}
			ours, theirs, matches := s.spec(set.SetRef), s.spec(rival.SetRef), keep
			keep = func(m member) bool { return matches(m) && m.selectedBy(ours) && m.selectedBy(theirs) }
		}
		sets = []api.Set{set}
	}
	st := stand(roster, sets, s.findings(r.Context(), sets...), f.Set == "")
	l.Caveat = st.caveat
	var matches []standing
	for _, n := range st.all {
		m := member{name: n.Node}
		if len(roster) > 0 && roster[0].name == n.Node {
			m, roster = roster[0], roster[1:]
		}
		if f.admits(n) && keep(m) {
			matches = append(matches, n)
		}
	}
	var shown []member
	for _, n := range l.turnTo(matches, types.NodeName(r.URL.Query().Get("start"))) {
		l.Rows, shown = append(l.Rows, nodeRow{standing: n}), append(shown, member{name: n.Node})
	}
	for _, node := range s.nodes(shown, labels.Selector{}) {
		l.Rows[slices.IndexFunc(l.Rows, func(row nodeRow) bool { return row.Node == node.Name })].Host = &node
	}
	return "Nodes", l, nil
}

// turnTo returns the page that begins at a name, or the last if none is left there.
func (l *nodeList) turnTo(matches []standing, start types.NodeName) []standing {
	first, _ := slices.BinarySearchFunc(matches, start, func(s standing, name types.NodeName) int { return cmp.Compare(s.Node, name) })
	if first == len(matches) {
		first = max(0, len(matches)-nodesShown)
	}
	end := min(len(matches), first+nodesShown)
	l.Total, l.First, l.Last = len(matches), first+1, end
	if first > nodesShown {
		l.PreviousLink = l.Filter.linkFrom(matches[first-nodesShown].Node)
	} else if first > 0 {
		l.PreviousLink = l.Filter.link()
	}
	if end < len(matches) {
		l.NextLink = l.Filter.linkFrom(matches[end].Node)
	}
	return matches[first:end]
}

func named(sets []api.Set, name string) (api.Set, *refusal) {
	if at := slices.IndexFunc(sets, func(set api.Set) bool { return set.Name == name }); at >= 0 {
		return sets[at], nil
	}
	return api.Set{}, refuse(http.StatusNotFound, "there is no %.300s; it may have been deleted", name)
}
