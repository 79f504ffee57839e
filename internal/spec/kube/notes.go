package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Level says how much a note matters.
type Level int

// The levels, from the gravest.
const (
	// ToDo is something that a person must settle before the daemon can work.
	ToDo Level = iota
	Changed
	Dropped
)

func (l Level) String() string { return [...]string{"to do", "changed", "dropped"}[l] }

// Note tells of one way in which a spec differs from its DaemonSet. It quotes names, and never a value.
type Note struct {
	Level Level
	// Fields are the paths in the DaemonSet, or the objects, that it is about.
	Fields []string
	Why    string
}

// Text returns the note on one line, without its level.
func (n Note) Text() string {
	if len(n.Fields) == 0 {
		return n.Why
	}
	return strings.Join(n.Fields, ", ") + ": " + n.Why
}

// notebook gathers the fields that have the same reason into one note.
type notebook struct {
	notes []*Note
	byWhy map[string]*Note
	seen  map[[2]string]bool
}

func (b *notebook) add(level Level, path, why string) {
	n := b.byWhy[why]
	if n == nil {
		n = &Note{Level: level, Why: why}
		b.notes, b.byWhy[why] = append(b.notes, n), n
	}
	if key := [2]string{why, path}; path != "" && !b.seen[key] {
		n.Fields, b.seen[key] = append(n.Fields, path), true
	}
}

func (b *notebook) sorted() (all []Note) {
	for _, n := range b.notes {
		all = append(all, *n)
	}
	slices.SortStableFunc(all, func(a, b Note) int { return cmp.Compare(a.Level, b.Level) })
	return all
}

// remark adds a note about a field, whose members may still be left over.
func (c *converter) remark(level Level, f field, format string, args ...any) {
	c.notes.add(level, f.path, fmt.Sprintf(format, args...))
}

// note accounts for a whole field.
func (c *converter) note(level Level, f field, format string, args ...any) {
	f.consume()
	c.remark(level, f, format, args...)
}

const (
	onlyKubernetes = "only Kubernetes has a use for these"
	noSuchSetting  = "dsfarm has no such setting"
)

// reasons say why a field of that name is left over, where there is more to say than noSuchSetting.
var reasons = byEachName(map[string]string{
	"labels annotations selector status uid resourceVersion generation creationTimestamp managedFields selfLink ownerReferences finalizers " +
		"templateGeneration revisionHistoryLimit schedulerName terminationMessagePath terminationMessagePolicy enableServiceLinks immutable": onlyKubernetes,
	"priorityClassName priority preemptionPolicy": "dsfarm evicts no pod to make room for another",
	"imagePullPolicy":                 "give each image a digest, and it is pulled once",
	"imagePullSecrets":                "the agent takes a registry's login from Docker's config.json on its node",
	"dnsPolicy dnsConfig hostAliases": "names are resolved as the node resolves them",
	"drop":                            "the container keeps the usual capabilities, which is more than it had",
	"allowPrivilegeEscalation":        "a container that is not privileged gains no privileges from a set-id program",
	"runAsNonRoot":                    "nothing checks that the image's user is not root; give the launchable a user",
	"mountPropagation":                "what the container mounts is never passed back to the node",
	"runAsUser runAsGroup":            "each container has its own, or has no runAsUser for a group to go with",
	"workingDir":                      "the process starts in the image's working folder",
	"runtimeClassName":                "the agent's own runtime runs it, with no sandbox, and on nodes that the class may have ruled out",
})

func byEachName(byNames map[string]string) map[string]string {
	all := map[string]string{}
	for names, why := range byNames {
		for name := range strings.FieldsSeq(names) {
			all[name] = why
		}
	}
	return all
}

// reportLeftovers names whatever no part of the conversion has read.
func (c *converter) reportLeftovers(f field) {
	for _, left := range f.leftovers() {
		c.note(Dropped, left, "%s", cmp.Or(reasons[left.name], noSuchSetting))
	}
}
