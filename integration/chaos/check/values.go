package check

import (
	"bytes"
	"encoding/json"
	"strings"
)

// ZoneLabel is the one label that manifests look up.
const ZoneLabel = "az"

var valuesMark = []byte("#dsfarm-values ")

func withoutValues(intent []byte) []byte {
	if bytes.HasPrefix(intent, valuesMark) {
		_, intent, _ = bytes.Cut(intent, []byte("\n"))
	}
	return intent
}

// Content is what tells one intent from another. The zero value is no intent.
type Content struct {
	Build      int
	Zone, Turn string
}

// ContentOf reads an intent.
func ContentOf(intent []byte) Content {
	var values struct {
		Labels map[string]string
		Turn   string
	}
	if rest, marked := bytes.CutPrefix(intent, valuesMark); marked {
		_ = json.NewDecoder(bytes.NewReader(rest)).Decode(&values) // with no values, the intent is not the node's
	}
	return Content{BuildOf(intent), values.Labels[ZoneLabel], values.Turn}
}

// manifestFor returns the manifest that a spec gives a node.
func (s Store) manifestFor(spec Spec, node string) string {
	for _, o := range spec.Overrides {
		if s.matches(o.When, node) {
			return o.Manifest
		}
	}
	return spec.Manifest
}

// hasOwnZone reports whether an intent has the node's zone if it looks that up, and else none.
func (s Store) hasOwnZone(node string, intent []byte) bool {
	want := ""
	if strings.Contains(string(intent), "node.labels."+ZoneLabel) {
		want = s.labels(node)[ZoneLabel]
	}
	return ContentOf(intent).Zone == want
}

func (s Store) current(spec Spec, pod Pod) bool {
	intent := s.intent(pod).Value
	return string(withoutValues(intent)) == s.manifestFor(spec, pod.node()) && s.hasOwnZone(pod.node(), intent)
}

// valued judges the values that an update brings. A pod that is not available may be
// getting back what it runs.
func (w Write) valued(set Set, pod Pod, intent []byte) []Violation {
	var health struct{ Asks string }
	_ = json.Unmarshal(w.Before["dsfarm/health/"+string(pod)].Value, &health) // no report asks for nothing
	was, is := ContentOf(w.Before.intent(pod).Value), ContentOf(intent)
	switch {
	case string(intent) == string(w.Before["reality/"+string(pod)].Value) && !w.Before.serving(pod):
	case !w.Before.hasOwnZone(pod.node(), intent):
		return broke(Values, "%s gave %s the zone %q, which is not its node's", set, pod, is.Zone)
	case is.Turn != "" && is.Turn != was.Turn && is.Turn != health.Asks && w.settled("dsfarm/health/"+string(pod)):
		return broke(Values, "%s gave %s a turn that it had not asked for", set, pod)
	}
	return nil
}
