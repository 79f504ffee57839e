package web

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// anyTrouble stands in a filter for every reason that needs a look.
const anyTrouble status.Reason = "trouble"

// filter is the node list's query. Empty fields let everything through.
type filter struct {
	Selector, Name, State, Reason string
	// Set gives the reasons, in place of the whole fleet. With Rival, only the
	// nodes that both select are listed.
	Set, Rival string
	// From and To are the first and last names.
	From, To string
}

func (f *filter) fields() map[string]*string {
	return map[string]*string{
		"selector": &f.Selector, "name": &f.Name, "state": &f.State, "reason": &f.Reason,
		"set": &f.Set, "rival": &f.Rival, "from": &f.From, "to": &f.To,
	}
}

func readFilter(query url.Values) (f filter) {
	for name, value := range f.fields() {
		*value = query.Get(name)
	}
	return f
}

func (f filter) link() string { return f.linkFrom("") }

// linkFrom leads to the page that begins at a name.
func (f filter) linkFrom(start types.NodeName) string {
	query := url.Values{}
	for name, value := range f.fields() {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	if start != "" {
		query.Set("start", string(start))
	}
	return "nodes?" + query.Encode()
}

func (f filter) linkTo(reason status.Reason) string {
	f.Reason = string(reason)
	return f.link()
}

func (f filter) linkToState(state api.NodeState) string {
	f.State = string(state)
	return f.link()
}

// members returns the test of a node's labels and state. A selector that is one
// word, and no label that any node has, is taken as part of a name.
func (f filter) members(roster []member) (keep func(member) bool, byName bool, err error) {
	state := api.NodeState(f.State)
	if _, known := nodeLooks[state]; !known && state != "" {
		return nil, false, fmt.Errorf("there is no state %.64q; choose one of %s", state, strings.Join(nodeLooks.words(), ", "))
	}
	word := strings.TrimSpace(f.Selector)
	byName = types.CheckName(strings.TrimPrefix(word, "node/")) == nil && !slices.ContainsFunc(roster, func(m member) bool {
		_, labelled := m.labels.All()[word]
		return labelled
	})
	matches := func(m member) bool { return nameHas(m.name, word) }
	if !byName {
		selector, err := labels.ParseSelector(f.Selector)
		if err != nil {
			return nil, false, err
		}
		matches = matcher(selector)
	}
	return func(m member) bool { return (state == "" || m.state == state) && matches(m) }, byName, nil
}

// nameHas ignores case, and takes node/web1 as the command line does.
func nameHas(name types.NodeName, part string) bool {
	return strings.Contains(strings.ToLower(string(name)), strings.TrimPrefix(strings.ToLower(strings.TrimSpace(part)), "node/"))
}

func (f filter) admits(s standing) bool {
	name := string(s.Node)
	return nameHas(s.Node, f.Name) && name >= f.From && (f.To == "" || name <= f.To) &&
		(f.Reason == "" || f.Reason == s.Look.Word || f.Reason == string(anyTrouble) && s.troubled())
}

// reasonChoices includes the chosen reason, which a newer farm may have stored.
func reasonChoices(chosen string) []string {
	all := append([]string{string(anyTrouble)}, reasonLooks.words()...)
	if chosen != "" && !slices.Contains(all, chosen) {
		all = append(all, chosen)
	}
	return all
}
