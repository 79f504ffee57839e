package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const noticesShown = 10

var (
	frozenLook        = look{Word: "frozen", Tone: warn, Mark: "✱"}
	suspendedLook     = look{Word: "suspended", Tone: warn, Mark: "‖"}
	silencedLook      = look{Word: "silenced", Tone: busy, Mark: "z"}
	brokenSilenceLook = look{Word: "not silenced", Tone: warn, Mark: "?"}
)

// notice is a freeze, a suspension or a silence that is in force.
type notice struct {
	Look look
	// Target is what it was put on. Link is empty if that has no page.
	Target, Link string
	// Pod is set if only one pod of a node is suspended.
	Pod types.PodID
	// Until is zero if it has no end.
	Until  time.Time
	Reason string
	// onSet and onNode report whether it belongs on such a page.
	onSet  func(api.Set) bool
	onNode func(host) bool
}

type noticeList struct {
	Rows    []notice
	Total   int
	AllLink string
}

// listNotices cuts a list short unless the request asks for all of it.
func listNotices(r *http.Request, page string, all []notice) noticeList {
	l := noticeList{Rows: all, Total: len(all), AllLink: page + "?all=notices"}
	if r.URL.Query().Get("all") != "notices" {
		l.Rows = all[:min(len(all), noticesShown)]
	}
	return l
}

// notices returns the silences, then the freezes, then the suspensions.
func (s *source) notices() (all []notice) {
	sets, roster := s.sets(), s.roster()
	s.farm.View().Read(func(state *fleet.State) {
		for _, silence := range api.Silences(state, time.Now()) {
			all = append(all, silenceNotice(state, silence))
		}
		for _, set := range sets {
			if freeze := state.Freeze(set.SetRef); freeze != nil {
				all = append(all, freezeNotice(set, freeze))
			}
		}
		for _, m := range roster {
			if m.suspended {
				all = append(all, suspensionNotices(state.Node(m.name))...)
			}
		}
	})
	return all
}

func silenceNotice(state *fleet.State, silence alertbook.Silence) notice {
	scope := silence.Scope
	everything := scope == alertbook.Scope{} && silence.Error == ""
	n := notice{
		Look: silencedLook, Target: silence.Target, Until: silence.Until, Reason: silence.Reason,
		onSet:  func(set api.Set) bool { return everything || set.SetRef == scope.Set },
		onNode: func(h host) bool { return everything || h.Node.Name == scope.Node },
	}
	if silence.Error != "" {
		n.Look, n.Reason = brokenSilenceLook, silence.Error
	}
	if scope.Node != "" && state.Node(scope.Node).Exists() {
		n.Link = nodeLink(scope.Node)
	} else if scope.Set.ID != "" && state.Mentions(scope.Set) {
		n.Link = setLink(scope.Set.String())
	}
	return n
}

func freezeNotice(frozen api.Set, freeze *fleet.Freeze) notice {
	return notice{
		Look: frozenLook, Target: frozen.Name, Link: setLink(frozen.Name), Reason: freeze.Reason,
		onSet: func(set api.Set) bool { return set.SetRef == frozen.SetRef },
		onNode: func(h host) bool {
			return slices.ContainsFunc(h.Pods, func(pod api.Pod) bool { return pod.Owner == frozen.Name })
		},
	}
}

func suspensionNotices(node *fleet.Node) (all []notice) {
	name := node.Name
	for _, suspension := range node.Suspensions(time.Now()) {
		var owners []types.SetRef
		for _, pod := range node.Pods {
			if owner, owned := pod.Owner(); owned && suspension.Covers(pod.ID) {
				owners = append(owners, owner)
			}
		}
		all = append(all, notice{
			Look: suspendedLook, Target: "node/" + string(name), Link: nodeLink(name), Pod: suspension.Pod, Until: suspension.Until, Reason: suspension.Reason,
			onSet:  func(set api.Set) bool { return slices.Contains(owners, set.SetRef) },
			onNode: func(h host) bool { return h.Node.Name == name },
		})
	}
	return all
}
