package check

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Op is one operation of a Consul transaction.
type Op struct {
	Verb, Key string
	Value     []byte `json:",omitempty"`
	Flags     uint64 `json:",omitempty"`
	Index     uint64 `json:",omitempty"`
	Session   string `json:",omitempty"`
}

// Puts reports whether the operation stores a value.
func (o Op) Puts() bool { return o.Verb == "set" || o.Verb == "cas" }

// Deletes reports whether the operation deletes.
func (o Op) Deletes() bool { return strings.HasPrefix(o.Verb, "delete") }

// Changes reports whether the operation puts or deletes.
func (o Op) Changes() bool { return o.Puts() || o.Deletes() }

// Write is a transaction that a farm committed.
type Write struct {
	Farm string
	At   time.Time
	Ops  []Op
	// Before was read by the transaction itself, ahead of Ops.
	Before Store
	// Settled is an index so old that the farm must have seen all up to it.
	Settled uint64
	// Taken holds the pods whose last change of intent took them out of service.
	Taken map[Pod]bool
}

func (w Write) after() Store {
	after := maps.Clone(w.Before)
	for _, op := range w.Ops {
		if op.Puts() {
			after[op.Key] = Entry{Value: op.Value}
		} else if op.Deletes() {
			delete(after, op.Key)
		}
	}
	return after
}

// PodOf returns the pod whose intent or labels a key holds.
func PodOf(key string) (Pod, bool) {
	pod, ok := strings.CutPrefix(key, "intent/")
	if !ok {
		pod, ok = strings.CutPrefix(key, "labels/pod/")
	}
	return Pod(pod), ok
}

// Judge returns the promises that the write breaks.
func (w Write) Judge() (found []Violation) {
	if node, ok := Forgets(w.Ops); ok {
		return w.forgot(node)
	}
	after := w.after()
	var pods []Pod
	for _, op := range w.Ops {
		if !op.Changes() {
			continue
		}
		found = append(found, w.fenced(op, after)...)
		if pod, ok := PodOf(op.Key); ok && !slices.Contains(pods, pod) {
			pods = append(pods, pod)
		}
	}
	removed, updated := map[Set][]Pod{}, map[Set][]Pod{}
	for _, pod := range pods {
		found = append(found, w.owned(pod, after)...)
		switch was, is := w.Before.intent(pod).Value, after.intent(pod).Value; {
		case was != nil && is == nil:
			removed[w.Before.owner(pod)] = append(removed[w.Before.owner(pod)], pod)
		case was != nil && string(was) != string(is):
			updated[after.owner(pod)] = append(updated[after.owner(pod)], pod)
		}
	}
	for set, pods := range removed {
		found = slices.Concat(found, w.caused(set, pods), w.guarded(set, len(pods)))
	}
	for set, pods := range updated {
		found = append(found, w.budgeted(set, pods, after)...)
	}
	return found
}

func (w Write) holds(lock string) bool {
	var member struct{ Name string }
	_ = json.Unmarshal(w.Before["dsfarm/farms/"+w.Before[lock].Session].Value, &member) // a free lock has no member
	return member.Name == w.Farm
}

var setInKey = regexp.MustCompile(`(daemon_sets|replication_controllers)/[^/]+`)

// leaderKeys start the keys that only the leading farm may change.
var leaderKeys = []string{"dsfarm/events/node/", "dsfarm/revisions/down/", "dsfarm/revisions/deletions.nodes", "dsfarm/approvals/recover"}

// fenced goes by who held the lock when the write landed, and not by whether
// the transaction asked.
func (w Write) fenced(op Op, after Store) []Violation {
	var locks []string // any one will do
	for _, set := range setInKey.FindAllString(op.Key, -1) {
		locks = append(locks, "lock/"+set)
	}
	switch pod, isPod := PodOf(op.Key); {
	case isPod && after.owner(pod) != "":
		locks = []string{"lock/" + string(after.owner(pod))}
	case isPod && w.Before.owner(pod) != "":
		locks = []string{"lock/" + string(w.Before.owner(pod))}
	case isPod, slices.ContainsFunc(leaderKeys, func(prefix string) bool { return strings.HasPrefix(op.Key, prefix) }):
		locks = []string{"dsfarm/leader"}
	case op.Key == "dsfarm/cluster":
		return nil
	case !strings.HasPrefix(op.Key, "dsfarm/") && !strings.HasPrefix(op.Key, "lock/"):
		return broke(Ownership, "%s wrote %s, which is no farm's to write", w.Farm, op.Key)
	case strings.HasPrefix(op.Key, "dsfarm/alerts/"), strings.HasPrefix(op.Key, "dsfarm/events/") && op.Deletes():
		locks = append(locks, "dsfarm/leader")
	case locks == nil:
		for _, set := range w.Before.Under("lock/") {
			locks = append(locks, "lock/"+set)
		}
	}
	if slices.ContainsFunc(locks, w.holds) {
		return nil
	}
	return broke(Fencing, "%s changed %s while it held none of %v", w.Farm, op.Key, locks)
}

func (w Write) owned(pod Pod, after Store) []Violation {
	was, is, want := w.Before.owner(pod), after.owner(pod), 0
	if after.has("intent/" + string(pod)) {
		want = 1
	}
	spec, active := w.Before.active(was)
	switch {
	case len(after.owners(pod)) != want:
		return broke(Ownership, "%s has %d intents and the owners %v", pod, want, after.owners(pod))
	case is == "":
		return nil
	case was != "" && was != is && w.Before.has(string(was)) && (!active || w.Before.selects(spec, pod.node())):
		return broke(Ownership, "%s took %s from %s, which had not let it go", is, pod, was)
	}
	if _, active := w.Before.active(is); !active {
		return broke(Cause, "%s changed %s while its spec was absent, invalid or disabled", is, pod)
	}
	return nil
}

func (w Write) caused(set Set, pods []Pod) (found []Violation) {
	spec, active := w.Before.active(set)
	if w.Before.has(string(set)) && !active {
		return broke(Cause, "%s removed %v while invalid or disabled", set, pods)
	}
	if spec.Replicas != nil && len(w.Before.podsOf(set))-len(pods) >= *spec.Replicas {
		return nil
	}
	for _, pod := range pods {
		for _, wanter := range w.Before.Sets() {
			if w.Before.wants(wanter, pod) && !w.racedWithRelabelling(pod.node()) {
				found = append(found, broke(Cause, "%s removed %s, which %s wants", set, pod, wanter)...)
			}
		}
	}
	return found
}

// racedWithRelabelling allows for the one cause that a farm cannot check within
// its transaction: the absence of a node's labels, which it reads just before.
func (w Write) racedWithRelabelling(node string) bool {
	key := "labels/node/" + node
	return w.Before[key].CreateIndex > w.Settled && !slices.ContainsFunc(w.Ops, func(op Op) bool { return op.Key == key })
}
