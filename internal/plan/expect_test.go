package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func (w *world) status(ref types.SetRef) status.Status { return w.sets[ref].last.Status }

// at returns the nodes whose intent for "app" has a version, as "n01 n02".
func (w *world) at(version string) string {
	var nodes []string
	for key, entry := range w.store {
		if node, pod, _ := keys.Intents.Pair(key); keys.Intents.Holds(key) && pod == "app" && (version == "" || versionOf(string(entry.Value)) == version) {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return strings.Join(nodes, " ")
}

func (w *world) wantAt(version string, nodes ...types.NodeName) {
	w.t.Helper()
	if got, want := w.at(version), strings.Trim(fmt.Sprint(nodes), "[]"); got != want {
		w.t.Fatalf("version %q is on [%s], want [%s]", version, got, want)
	}
}

func (w *world) wantState(ref types.SetRef, state status.State) {
	w.t.Helper()
	if st := w.status(ref); st.State != state {
		w.t.Fatalf("%s is %s, want %s:\n%s", ref, st.State, state, status.Encode(st))
	}
}

func (w *world) wantReasons(ref types.SetRef, want map[status.Reason]int) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.status(ref).Reasons); diff != "" {
		w.t.Fatalf("reasons of %s (-want +got):\n%s", ref, diff)
	}
}

// wantOpen checks the alerts that are open now.
func (w *world) wantOpen(want ...string) {
	w.t.Helper()
	var got []string
	for _, stored := range w.state.Alerts.All() {
		if !stored.Resolved {
			got = append(got, pageName(stored.Name, stored.Sets))
		}
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("open alerts are %q, want %q", got, want)
	}
}

// wantPages checks how often each alert has ever opened.
func (w *world) wantPages(want map[string]int) {
	w.t.Helper()
	if !maps.Equal(w.pages, want) {
		w.t.Fatalf("pages are %v, want %v", w.pages, want)
	}
}

func (w *world) wantProblem(ref types.SetRef, reason status.Reason, text string) {
	w.t.Helper()
	for _, problem := range w.status(ref).Problems {
		if problem.Reason == reason && strings.Contains(fmt.Sprint(problem.Message, problem.Remedies), text) {
			return
		}
	}
	w.t.Fatalf("%s has no problem %s that says %q:\n%s", ref, reason, text, status.Encode(w.status(ref)))
}

// wantRemedies checks how the commands of an open alert start.
func (w *world) wantRemedies(alert string, want ...string) {
	w.t.Helper()
	for _, stored := range w.state.Alerts.All() {
		if stored.Name != alert {
			continue
		}
		if !slices.EqualFunc(stored.Remedies, want, func(r alerting.Remedy, start string) bool { return strings.HasPrefix(r.Command, start) }) {
			w.t.Fatalf("%s has the remedies %q, want %q", alert, stored.Remedies, want)
		}
		return
	}
	w.t.Fatalf("there is no alert %s", alert)
}
