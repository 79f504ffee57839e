// Package check judges a chaos run. It restates the manual's promises, and
// imports nothing else of dsfarm, so a mistake in the planner cannot hide in it.
//
// It reads only the forms that the run's operator writes: specs in JSON with the
// manifest as a string, and selectors as one key=value pair.
package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Rule is a promise that a run can break.
type Rule string

// The rules.
const (
	Fencing     Rule = "fencing"
	Ownership   Rule = "ownership"
	Cause       Rule = "cause"
	Guard       Rule = "guard"
	Values      Rule = "values"
	Budget      Rule = "budget"
	Restarts    Rule = "restarts"
	Data        Rule = "data"
	Paging      Rule = "paging"
	Rate        Rule = "rate"
	Convergence Rule = "convergence"
)

// Violation is one broken promise.
type Violation struct {
	Rule Rule
	Text string
}

func broke(rule Rule, format string, args ...any) []Violation {
	return []Violation{{rule, fmt.Sprintf(format, args...)}}
}

// Entry is a key's content.
type Entry struct {
	Value                           []byte
	Session                         string
	CreateIndex, ModifyIndex, Flags uint64
}

// Store is part of Consul at one instant, by key.
type Store map[string]Entry

func (s Store) has(key string) bool { _, ok := s[key]; return ok }

// Under returns what follows a prefix in each key that has it, sorted.
func (s Store) Under(prefix string) (rests []string) {
	for key := range s {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			rests = append(rests, rest)
		}
	}
	slices.Sort(rests)
	return rests
}

// Set is a spec's key, such as daemon_sets/logs.
type Set string

// Pod is <node>/<pod id>.
type Pod string

func (p Pod) node() string { node, _, _ := strings.Cut(string(p), "/"); return node }
func (p Pod) id() string   { _, id, _ := strings.Cut(string(p), "/"); return id }

// Spec is a set's spec.
type Spec struct {
	Selector    string     `json:"node_selector"`
	Manifest    string     `json:"manifest"`
	Disabled    bool       `json:"disabled,omitempty"`
	MaxRemovals int        `json:"max_removals"`
	Replicas    *int       `json:"replicas_desired,omitempty"`
	Rollout     Rollout    `json:"rollout"`
	Overrides   []Override `json:"overrides,omitempty"`
}

// Override is an item of a spec's overrides, with a whole manifest.
type Override struct {
	When     string `json:"when"`
	Manifest string `json:"manifest"`
}

// Rollout is a spec's rollout section.
type Rollout struct {
	MaxUnavailable int    `json:"max_unavailable"`
	MinReady       string `json:"min_ready"`
	Deadline       string `json:"progress_deadline"`
	AutoRollback   bool   `json:"auto_rollback,omitempty"`
}

// Build is what the operator puts in a manifest's config to tell it from all others.
type Build struct {
	Set    Set `json:"set"`
	Number int `json:"number"`
	// Bad is set if the pod never passes its check.
	Bad bool `json:"bad"`
}

type manifest struct {
	ID     string `json:"id"`
	Config Build  `json:"config"`
}

func readManifest(text []byte) (m manifest) {
	_ = json.Unmarshal(withoutValues(text), &m) // no manifest reads as build 0
	return m
}

// BuildOf returns a manifest's build number, or 0 for no manifest.
func BuildOf(text []byte) int { return readManifest(text).Config.Number }

func (s Spec) podID() string { return readManifest([]byte(s.Manifest)).ID }

// Sets returns the sets that have a spec.
func (s Store) Sets() (sets []Set) {
	for _, kind := range []string{"daemon_sets/", "replication_controllers/"} {
		for _, id := range s.Under(kind) {
			sets = append(sets, Set(kind+id))
		}
	}
	return sets
}

// active returns a set's spec, and whether it is there, valid and enabled.
func (s Store) active(set Set) (spec Spec, ok bool) {
	err := json.Unmarshal(s[string(set)].Value, &spec)
	return spec, err == nil && !spec.Disabled
}

// labels reads the operator's key=value pairs, and the JSON that an agent writes.
func (s Store) labels(node string) map[string]string {
	value, labels := s["labels/node/"+node].Value, map[string]string{}
	if json.Unmarshal(value, &labels) != nil {
		for pair := range strings.SplitSeq(string(value), ",") {
			key, value, _ := strings.Cut(pair, "=")
			labels[key] = value
		}
	}
	return labels
}

func (s Store) matches(selector, node string) bool {
	key, value, isPair := strings.Cut(selector, "=")
	return isPair && s.labels(node)[key] == value
}

func (s Store) selects(spec Spec, node string) bool { return s.matches(spec.Selector, node) }

// wants reports whether an active set selects a pod's node and has its id.
func (s Store) wants(set Set, pod Pod) bool {
	spec, ok := s.active(set)
	return ok && spec.podID() == pod.id() && s.selects(spec, pod.node())
}

func (s Store) owners(pod Pod) (sets []Set) {
	var labels map[string]string
	_ = json.Unmarshal(s["labels/pod/"+string(pod)].Value, &labels) // no labels, no owner
	if id, ok := labels["daemon_set_id"]; ok {
		sets = append(sets, Set("daemon_sets/"+id))
	}
	if id, ok := labels["replication_controller_id"]; ok {
		sets = append(sets, Set("replication_controllers/"+id))
	}
	return sets
}

func (s Store) owner(pod Pod) Set {
	if owners := s.owners(pod); len(owners) > 0 {
		return owners[0]
	}
	return ""
}

func (s Store) podsOf(set Set) (pods []Pod) {
	for _, pod := range s.Under("labels/pod/") {
		if s.owner(Pod(pod)) == set {
			pods = append(pods, Pod(pod))
		}
	}
	return pods
}

func (s Store) intent(pod Pod) Entry { return s["intent/"+string(pod)] }

func (s Store) installed(pod Pod) bool {
	return string(s["reality/"+string(pod)].Value) == string(s.intent(pod).Value)
}

func (s Store) serving(pod Pod) bool {
	var health struct{ Status string }
	_ = json.Unmarshal(s["dsfarm/health/"+string(pod)].Value, &health) // no health is not passing
	return s.installed(pod) && health.Status == "passing" && s["dsfarm/alive/"+pod.node()].Session != ""
}
