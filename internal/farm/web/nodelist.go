package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

const nodesShown = 100

// anyTrouble stands in a filter for every reason that needs a look.
const anyTrouble status.Reason = "trouble"

// filter is the node list's query. Empty fields let everything through.
type filter struct {
	Selector, Name, Reason string
	// Set gives the reasons, in place of the whole fleet. With Rival, only the
	// nodes that both select are listed.
	Set, Rival string
	// From and To are the first and last names.
	From, To string
}

func (f *filter) fields() map[string]*string {
	return map[string]*string{"selector": &f.Selector, "name": &f.Name, "reason": &f.Reason, "set": &f.Set, "rival": &f.Rival, "from": &f.From, "to": &f.To}
}

func (f filter) link() string {
	query := url.Values{}
	for name, value := range f.fields() {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	return "nodes?" + query.Encode()
}

func (f filter) linkTo(reason status.Reason) string {
	f.Reason = string(reason)
	return f.link()
}

func (f filter) admits(s standing) bool {
	name := string(s.Node)
	return strings.Contains(name, strings.TrimSpace(f.Name)) && name >= f.From && (f.To == "" || name <= f.To) &&
		(f.Reason == "" || f.Reason == s.Look.Word || f.Reason == string(anyTrouble) && s.troubled())
}

type nodeList struct {
	Filter   filter
	Filtered bool
	// Mistake is why the selector does not parse.
	Mistake string
	Rows    []nodeRow
	// Total counts the matches from the first row on.
	Total    int
	NextLink string
	Caveat   string
}

type nodeRow struct {
	standing
	// Host is nil for a node that has pods and no labels key.
	Host *api.Node
}

func (s *site) nodeList(r *http.Request) (string, nodeList, *refusal) {
	var l nodeList
	for name, value := range l.Filter.fields() {
		*value = r.URL.Query().Get(name)
	}
	f := l.Filter
	l.Filtered = f != filter{}
	selector, err := labels.ParseSelector(f.Selector)
	if err != nil {
		l.Mistake = err.Error()
		return "Nodes", l, nil
	}
	sets, keep := s.sets(), matcher(selector)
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
	roster := s.roster()
	st := stand(roster, sets, s.findings(r.Context(), sets...), f.Set == "")
	l.Caveat = st.caveat
	var shown []member
	for _, n := range st.all {
		m := member{name: n.Node, unreadable: true}
		if len(roster) > 0 && roster[0].name == n.Node {
			m, roster = roster[0], roster[1:]
		}
		if !f.admits(n) || !keep(m) {
			continue
		}
		l.Total++
		if l.Total <= nodesShown {
			l.Rows, shown = append(l.Rows, nodeRow{standing: n}), append(shown, m)
		} else if l.NextLink == "" {
			next := f
			next.From = string(n.Node)
			l.NextLink = next.link()
		}
	}
	for _, node := range s.nodes(shown) {
		l.Rows[slices.IndexFunc(l.Rows, func(row nodeRow) bool { return row.Node == node.Name })].Host = &node
	}
	return "Nodes", l, nil
}

func named(sets []api.Set, name string) (api.Set, *refusal) {
	if at := slices.IndexFunc(sets, func(set api.Set) bool { return set.Name == name }); at >= 0 {
		return sets[at], nil
	}
	return api.Set{}, refuse(http.StatusNotFound, "there is no %.300s; it may have been deleted", name)
}
