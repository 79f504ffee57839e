package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

type nodePage struct {
	host
	// Standings has the node's reason for each set, worst first. If it leaves out
	// some that do not select the node, AllLink leads to all SetCount.
	Standings []standing
	SetCount  int
	AllLink   string
	Caveat    string
	Notices   noticeList
	Changes   []change
	Commands  []command
	Journal   journal
}

func (s *site) nodePage(r *http.Request) (string, nodePage, *refusal) {
	h, no := s.findHost(r.PathValue("name"))
	if no != nil {
		return "", nodePage{}, no
	}
	name, sets := h.Node.Name, s.sets()
	found := s.findings(r.Context(), sets...)
	p := nodePage{host: h, Caveat: caveat(sets, found, time.Now()), Commands: s.shell.forNode(h.Node), Journal: s.nodeJournal(r.Context(), name)}
	p.Notices = listNotices(r, nodeLink(name), slices.DeleteFunc(s.notices(), func(n notice) bool { return !n.onNode(h) }))
	p.Changes = s.changesTo("node/" + string(name))
	var others []api.Set
	for _, set := range sets {
		if f := found[set.SetRef]; f == nil {
			continue
		} else if v, ok := f.of(name); ok {
			p.Standings = append(p.Standings, standingOf(v, set.Name))
		} else {
			others = append(others, set)
		}
	}
	slices.SortStableFunc(p.Standings, func(a, b standing) int { return cmp.Compare(a.Look.rank, b.Look.rank) })
	p.SetCount = len(p.Standings) + len(others)
	if len(others) > setsShown && r.URL.Query().Get("all") != "sets" {
		others, p.AllLink = others[:setsShown], nodeLink(name)+"?all=sets"
	}
	p.Standings = append(p.Standings, s.unselected(name, others)...)
	if len(p.Standings) > 0 {
		p.Commands = slices.Insert(p.Commands, 1, s.shell.explain(p.Standings[0].Set, name))
	}
	return string(name), p, nil
}

// unselected says why each of some sets leaves a node out.
func (s *source) unselected(name types.NodeName, sets []api.Set) (all []standing) {
	s.farm.View().Read(func(state *fleet.State) {
		for _, set := range sets {
			invalid := set.Observed && set.Status.State == status.Invalid
			all = append(all, standingOf(plan.Unselected(s.farm.Client().Prefix(), state.Set(set.SetRef), invalid, state.Node(name)), set.Name))
		}
	})
	return all
}
