package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// tone is a colour's CSS class.
type tone string

const (
	bad  tone = "bad"
	warn tone = "warn"
	busy tone = "busy"
	good tone = "good"
	idle tone = "idle"
)

// look is how a state or a reason is drawn. Its mark and word say all that its
// tone does.
type look struct {
	Word string
	Tone tone
	Mark string
	// rank is lower for what needs a person sooner.
	rank int
}

// palette holds the looks of one kind of word.
type palette[Word ~string] map[Word]look

type entry[Word ~string] struct {
	word Word
	tone tone
	mark string
}

// ranked takes entries worst first.
func ranked[Word ~string](entries []entry[Word]) palette[Word] {
	p := palette[Word]{}
	for i, e := range entries {
		p[e.word] = look{Word: string(e.word), Tone: e.tone, Mark: e.mark, rank: i + 1}
	}
	return p
}

// of also draws a word that it lacks, such as one that a newer farm stored.
func (p palette[Word]) of(word Word) look {
	if l, ok := p[word]; ok {
		return l
	}
	return look{Word: string(word), Tone: warn, Mark: "!"}
}

// words returns the palette's words in alphabetical order.
func (p palette[Word]) words() []string {
	all := make([]string, 0, len(p))
	for word := range p {
		all = append(all, string(word))
	}
	slices.Sort(all)
	return all
}

// unknown is the reason of a node while some set has no preview.
const unknown status.Reason = "unknown"

var reasonLooks = ranked([]entry[status.Reason]{
	{status.Unhealthy, bad, "✕"}, {status.Contended, bad, "≠"}, {status.RemovalHeld, bad, "■"}, {status.Rewound, bad, "↶"}, {status.InvalidLabels, warn, "?"},
	{status.NotReady, warn, "↓"}, {status.Deferred, warn, "↷"}, {status.OutOfDisk, warn, "▲"}, {status.InodePressure, warn, "△"},
	{status.InsufficientCPU, warn, "C"}, {status.InsufficientMemory, warn, "M"}, {status.PortConflict, warn, "P"}, {status.Unsupported, warn, "U"},
	{status.MissingValue, warn, "V"}, {status.Tainted, warn, "T"}, {status.Cordoned, warn, "⊘"}, {status.Suspended, warn, "‖"},
	{status.Requires, warn, "R"}, {status.Required, warn, "="},
	{status.Removing, busy, "−"}, {status.Starting, busy, "↑"}, {status.Waiting, busy, "…"},
	{status.Running, good, "✓"}, {unknown, idle, "·"}, {status.NotSelected, idle, "○"},
})

// The states of a set whose stored status cannot be taken at its word.
const (
	unserved status.State = "unserved"
	pending  status.State = "pending"
	failing  status.State = "failing"
)

var stateLooks = ranked([]entry[status.State]{
	{failing, bad, "✕"}, {status.Frozen, bad, "✱"}, {status.Held, bad, "■"}, {status.InContest, bad, "≠"}, {status.Stalled, bad, "✕"}, {status.Degraded, bad, "▼"}, {status.Invalid, warn, "?"},
	{unserved, warn, "!"}, {status.RolledBack, warn, "↶"}, {status.Paused, warn, "‖"}, {pending, busy, "…"},
	{status.Progressing, busy, "↑"}, {status.Unreported, idle, "○"}, {status.Disabled, idle, "⊘"}, {status.Converged, good, "✓"},
})

var nodeLooks = ranked([]entry[api.NodeState]{
	{api.Down, bad, "↓"}, {api.NotReady, warn, "▲"}, {api.Ready, good, "✓"}, {api.NoAgent, idle, "○"},
})

var healthLooks = ranked([]entry[nodeinfo.HealthStatus]{
	{nodeinfo.Critical, bad, "✕"}, {nodeinfo.Warning, warn, "▲"}, {nodeinfo.Unknown, busy, "…"}, {nodeinfo.Passing, good, "✓"},
})

func stateOf(set api.Set) look {
	switch {
	case !set.Served:
		return stateLooks[unserved]
	case !set.Observed:
		return stateLooks[pending]
	default:
		return stateLooks.of(set.Status.State)
	}
}

// tally is a number of things that look alike, and where to see them.
type tally struct {
	look
	Count int
	Link  string
}

// tallies returns counts worst first. link may be nil.
func tallies[Word ~string](p palette[Word], counts map[Word]int, link func(Word) string) []tally {
	var all []tally
	for word, count := range counts {
		t := tally{look: p.of(word), Count: count}
		if link != nil {
			t.Link = link(word)
		}
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b tally) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Word, b.Word)) })
	return all
}

// Links are relative to a page's <base>, so that a proxy can serve the farm
// under any path.

func setLink(name string) string {
	kind, id, _ := strings.Cut(name, "/")
	return kind + "/" + url.PathEscape(id)
}

func nodeLink(name types.NodeName) string { return "node/" + url.PathEscape(string(name)) }

func capacity(c nodeinfo.Capacity) string {
	return fmt.Sprintf("%s CPUs, %s of memory", words.Cores(c.MilliCPUs), words.Bytes(c.MemoryBytes))
}

// percent is an SVG width. It shows anything short of the whole as short.
func percent(part, whole int) string {
	if part >= whole {
		return strconv.Itoa(100*min(1, part)) + "%"
	}
	return strconv.Itoa(min(97, max(2*min(1, part), 100*part/whole))) + "%"
}
