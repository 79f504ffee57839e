package plan_test

import (
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// broke fails the history. The mutants' test looks for the rule's name.
func (o *oracle) broke(rule, format string, args ...any) {
	o.w.t.Fatalf("rule "+rule+": "+format, args...)
}

// writing judges a transaction by the keys that it writes.
func (o *oracle) writing(ref types.SetRef, ops []kv.Op) {
	for _, a := range o.pods {
		pod := types.PodID("app")
		if ref == neighbour {
			pod = "neighbour"
		}
		intent, label := written(ops, keys.Intents, a.name, pod), written(ops, keys.PodLabels, a.name, pod)
		switch {
		case intent == nil && label == nil:
		case ref != neighbour:
			o.review()
			o.checkPod(ref, a, intent, label)
		case intent != nil && intent.Value != nil && a.runner == agent && claimsPort(a.intent):
			o.broke("claims", "%s takes a port that is claimed on %s", ref, a.name)
		}
	}
}

func written(ops []kv.Op, tree keys.Tree, node types.NodeName, pod types.PodID) *kv.Op {
	for i, op := range ops {
		if !op.IsCheck() && tree.Holds(op.Key) && op.Key == tree.Pod(node, pod) {
			return &ops[i]
		}
	}
	return nil
}

func (o *oracle) checkPod(ref types.SetRef, a *account, intent, label *kv.Op) {
	w := o.wishOf(ref)
	if w.frozen() || o.wishOf(a.owner).frozen() || a.labels == unreadable && w != nil && !a.unsure {
		o.broke("ownership", "%s touched the frozen pod on %s", ref, a.name)
	}
	if a.owner != ref {
		if label == nil || ownerIn(label.Value) != ref || !a.unsure && !w.selects(a.labels) || o.wishOf(a.owner).selects(a.labels) {
			o.broke("ownership", "%s has no right to the pod on %s; its owner is %q", ref, a.name, a.owner.ID)
		}
	}
	if intent == nil {
		return
	}
	version := versionOf(string(intent.Value))
	switch {
	case intent.Value == nil:
		o.checkRemoval(ref, a)
	case a.owner != ref:
		o.checkInstall(ref, a, version)
	case a.intent == "" && (version == a.runs || version == a.before):
		// The intent is put back.
	case a.intent == "" && a.runs == "":
		o.checkVersion(ref, a, version)
	default:
		o.checkUpdate(ref, a, version)
	}
}

// checkVersion holds for whatever a host comes to run.
func (o *oracle) checkVersion(ref types.SetRef, a *account, version string) {
	l := o.sets[ref]
	if version != l.wish.version && !l.proven(version) {
		o.broke("revision", "%s gives %s version %s, which is neither asked for nor proven", ref, a.name, version)
	}
	if claimsPort(version) && !claimsPort(a.intent) && a.runner == agent && o.w.store[keys.Intents.Pod(a.name, "neighbour")].Exists() {
		o.broke("claims", "%s takes a port that is claimed on %s", ref, a.name)
	}
	// A pod that is broken already may get a new version out of turn.
	risked := !a.unsure && !a.dead && !a.cordoned && (a.serving() || a.intent == "")
	if r := l.release(version); risked && version == l.wish.version && l.wish.canary > 0 && !r.passed {
		r.canaries.Add(a.name)
		if len(r.canaries) > l.wish.canary {
			o.broke("canary", "%s has given version %s to %v; its canary is %d", ref, version, r.canaries.Sorted(), l.wish.canary)
		}
	}
}

func (o *oracle) checkInstall(ref types.SetRef, a *account, version string) {
	l := o.sets[ref]
	o.checkVersion(ref, a, version)
	for gate, closed := range map[string]bool{keys.Cordoned: a.cordoned, keys.Draining: a.draining, "not_ready": a.dead && a.runner == agent} {
		if closed && !a.unsure && l.wish.tolerates != gate {
			o.broke("gates", "%s installs on %s, which is %s", ref, a.name, gate)
		}
	}
	starting := o.count(func(a *account) bool { return l.starting.Has(a.name) && !a.unsure && !a.dead })
	if l.wish.maxStarting > 0 && starting >= l.wish.maxStarting && !a.unsure {
		o.broke("max_starting", "%s installs on %s while %v are starting", ref, a.name, l.starting.Sorted())
	}
	l.starting.Add(a.name)
}

func (o *oracle) checkUpdate(ref types.SetRef, a *account, version string) {
	l := o.sets[ref]
	if l.wish.paused {
		o.broke("pause", "%s is paused, and changes %s from version %s to %s", ref, a.name, a.runs, version)
	}
	o.checkVersion(ref, a, version)
	if version != l.wish.version && !l.rolledBack {
		l.rolledBack, l.goingBack = true, true
	}
	if l.goingBack {
		// Going back does not wait for the pods that are broken when it begins.
		o.review()
		l.goingBack = false
	}
	if !a.surelyServing() {
		return
	}
	if left := o.count(func(b *account) bool { return b != a && b.owner == ref && !b.servingSince.IsZero() }); left < l.wish.minHealth {
		o.broke("min_health", "%s takes %s down and leaves %d; min_health is %d", ref, a.name, left, l.wish.minHealth)
	}
	if a.cordoned {
		return
	}
	desired := l.wish.replicas
	if ref.Kind == types.DaemonSet {
		desired = o.count(func(b *account) bool { return b.unsure || l.wish.selects(b.labels) && !o.knownDown(b) })
	}
	budget := max(1, l.wish.budget.of(desired))
	a.servingSince = time.Time{}
	l.takenDown.Add(a.name)
	if len(l.takenDown) > budget {
		o.broke("budget", "%s has taken down %v; its budget is %d", ref, l.takenDown.Sorted(), budget)
	}
}

// knownDown reports whether a farm must know that a host is dead.
func (o *oracle) knownDown(a *account) bool { return a.dead && o.w.hosts[a.name].runner == agent }

func (o *oracle) checkRemoval(ref types.SetRef, a *account) {
	l, now := o.sets[ref], o.w.now
	switch {
	case l.wish == nil:
		return
	case ref.Kind == types.DaemonSet && l.wish.selects(a.labels):
		o.broke("cause", "%s removes its pod from %s, which it selects", ref, a.name)
	case ref.Kind == types.DaemonSet && now.Sub(a.unwantedSince) < l.wish.grace:
		o.broke("removal_grace", "%s removes its pod from %s after %s", ref, a.name, now.Sub(a.unwantedSince))
	case a.labels == "" && !a.deadSince.IsZero() && now.Sub(a.deadSince) >= 10*time.Minute:
		return
	case ref.Kind == types.ReplicationController && l.lowered > 0:
		l.lowered--
		return
	}
	l.removals = append(slices.DeleteFunc(l.removals, func(at time.Time) bool { return now.Sub(at) >= 10*time.Minute }), now)
	limit := l.wish.removals.of(l.mostPods + len(l.removals) - 1)
	if l.wish.removals.percent {
		limit = max(10, limit)
	}
	if len(l.removals) <= limit {
		return
	}
	if l.approvals--; l.approvals < 0 {
		o.broke("guard", "%s has removed %d pods in 10 minutes, unapproved", ref, len(l.removals))
	}
}

// checkMended fails if a pod that an update broke has not been given the newest version.
func (o *oracle) checkMended() {
	for ref, l := range o.sets {
		for name := range l.takenDown {
			a, w := o.pods[name], l.wish
			waits := w.frozen() || l.lost || a.owner != ref || a.intent == "" || w.paused || a.labels == unreadable || claimsPort(w.version) || a.serving()
			if !waits && a.intent != w.version && !l.proven(a.intent) {
				o.broke("mending", "%s took %s down, and has left it at version %s", ref, name, a.intent)
			}
		}
	}
}
