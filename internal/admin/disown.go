package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/edit"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// DeleteKeepingPods deletes specs and leaves their pods running with no owner. It refuses
// a frozen set, whose pods another set could then adopt and update.
//
// A farm adopts unowned pods while a spec is enabled, and removes owned ones once
// it is gone. So each set is disabled, then disowns its pods, and only then is
// deleted. Stopped at any point, it leaves a disabled set and every pod running.
func (o Operator) DeleteKeepingPods(ctx context.Context, refs []types.SetRef) (*Outcome, error) {
	scene, err := o.sceneOf(ctx, refs...)
	if err != nil {
		return nil, err
	}
	d := newDraft()
	for _, ref := range refs {
		if err := refuseFrozen(scene.State, ref); err != nil {
			return nil, err
		}
		spec := specEntry(scene.State, ref)
		groups := disownOps(scene.State, ref)
		d.add(o.deletion(ref), append(slices.Concat(groups...), deleteOps(spec)...)...)
		if len(groups) > 0 {
			d.notef("%s leaves %s running with no owner, for any set with that pod id to adopt", ref, words.Count(len(groups), "pod"))
		}
	}
	d.Forecast, d.DryRun = scene.Forecast(d.ops()), o.DryRun
	if o.DryRun {
		return &d.Outcome, nil
	}
	done := receipt{written: make([]bool, len(refs))}
	defer o.record(ctx, d, done)
	for i, ref := range refs {
		err := o.abandon(ctx, ref)
		done.written[i] = err == nil
		if err != nil {
			return nil, Unfinished{fmt.Errorf("%w. The pods of %s keep running. Run the command again to finish, or go back with: dsfarm enable %[2]s", err, ref)}
		}
	}
	return &d.Outcome, nil
}

func (o Operator) abandon(ctx context.Context, ref types.SetRef) error {
	retry := pace.Backoff{Min: 20 * time.Millisecond, Max: time.Second}
	for attempt := 1; ; attempt++ {
		err := o.tryAbandon(ctx, ref)
		if !consul.IsConflict(err) || attempt == attempts {
			return err
		}
		if err := retry.Wait(ctx); err != nil {
			return err
		}
	}
}

func (o Operator) tryAbandon(ctx context.Context, ref types.SetRef) error {
	spec, err := o.ensureDisabled(ctx, ref)
	if err != nil {
		return err
	}
	// Each of a farm's writes checks the spec's index, so none that is under way
	// can land now, and this list is the last word on what the set owns.
	state := fleet.New()
	if err := view.Into(ctx, o.Client, state, view.Request{Prefixes: []string{string(keys.PodLabels)}}); err != nil {
		return err
	}
	if err := o.readIntents(ctx, state, ref); err != nil {
		return err
	}
	groups := disownOps(state, ref)
	for i := range groups {
		groups[i] = append(groups[i], kv.Unchanged(spec.Key, spec.ModifyIndex))
	}
	if _, err := o.write(ctx, groups); err != nil {
		return err
	}
	if !spec.Exists() {
		return nil
	}
	if err := o.awaitFarm(ctx, ref, spec.ModifyIndex); err != nil {
		return err
	}
	_, err = o.Client.Txn(ctx, deleteOps(spec)...)
	return err
}

// ensureDisabled disables a set, unless it has no valid spec, and returns the spec.
func (o Operator) ensureDisabled(ctx context.Context, ref types.SetRef) (kv.Entry, error) {
	entry, err := o.Client.Get(ctx, keys.Spec(ref))
	if err != nil || !entry.Exists() {
		return entry, err
	}
	set := fleet.ParseSet(ref, entry)
	if set.Err == nil && !set.Spec.Disabled {
		value, err := edit.Disabled(true)(editable(set))
		if err != nil {
			return entry, err
		}
		writes, err := o.Client.Txn(ctx, kv.Put(entry.Key, entry.ModifyIndex, value))
		if err != nil {
			return entry, err
		}
		entry = writes[0].Entry
	}
	return entry, nil
}

// labelled returns the pods that have a set's owner label. P2 can leave one on a
// pod that another set owns.
func labelled(state *fleet.State, ref types.SetRef) map[*fleet.Pod]types.NodeName {
	pods := map[*fleet.Pod]types.NodeName{}
	for node := range state.Nodes() {
		for _, pod := range node.Pods {
			if pod.Labels != nil && pod.Labels.Set[keys.OwnerLabel(ref.Kind)] == string(ref.ID) {
				pods[pod] = node.Name
			}
		}
	}
	return pods
}

// readIntents adds the intent of each of a set's pods or, if it has none, its reality.
func (o Operator) readIntents(ctx context.Context, state *fleet.State, ref types.SetRef) error {
	pods, wanted := labelled(state, ref), map[string]bool{}
	for pod, node := range pods {
		wanted[keys.Intents.Pod(node, pod.ID)] = true
	}
	intents := view.Request{Prefixes: []string{string(keys.Intents)}, Keep: func(key string) bool { return wanted[key] }}
	if len(wanted) <= fewKeys {
		intents = view.Request{Keys: slices.Collect(maps.Keys(wanted))}
	}
	if err := view.Into(ctx, o.Client, state, intents); err != nil {
		return err
	}
	var realities view.Request
	for pod, node := range pods {
		if pod.Intent == nil {
			realities.Keys = append(realities.Keys, keys.Realities.Pod(node, pod.ID))
		}
	}
	return view.Into(ctx, o.Client, state, realities)
}

// fewKeys is the most keys that are read one by one rather than listed.
const fewKeys = 300

// disownOps returns, for each of a set's pods, the operations that take its owner label off.
func disownOps(state *fleet.State, ref types.SetRef) (groups [][]kv.Op) {
	for pod, node := range labelled(state, ref) {
		key, rest := keys.PodLabels.Pod(node, pod.ID), maps.Clone(pod.Labels.Set)
		delete(rest, keys.OwnerLabel(ref.Kind))
		ops := []kv.Op{fleet.PodLabelsOp(key, pod.LabelsIndex, rest)}
		// Only its owner label keeps a pod running once its intent has been deleted.
		if pod.Intent == nil && pod.Reality != nil && pod.Reality != fleet.Unreadable {
			ops = append(ops, kv.Put(keys.Intents.Pod(node, pod.ID), 0, []byte(pod.Reality.Text)))
		}
		groups = append(groups, ops)
	}
	return groups
}

// farmPatience outlasts the session of a farm that has died.
const farmPatience = time.Minute

// awaitFarm waits until the farm that serves a set, if any, knows that it has no
// pods. One that saw the spec go first would page about removing them.
func (o Operator) awaitFarm(ctx context.Context, ref types.SetRef, spec kv.Index) error {
	poll := pace.Backoff{Min: 50 * time.Millisecond, Max: 500 * time.Millisecond}
	for deadline := time.Now().Add(farmPatience); time.Now().Before(deadline); {
		lock, err := o.Client.Get(ctx, keys.Lock(ref))
		if err != nil || lock.Session == "" {
			return err
		}
		// P2's farm is not a member, and writes no status.
		member, err := o.Client.Get(ctx, string(keys.Farms)+string(lock.Session))
		if err != nil || !member.Exists() {
			return err
		}
		entry, err := o.Client.Get(ctx, keys.Status(ref))
		if err != nil {
			return err
		}
		var st status.Status
		if json.Unmarshal(entry.Value, &st) == nil && st.ObservedIndex >= spec && st.Scheduled == 0 {
			return nil
		}
		if err := poll.Wait(ctx); err != nil {
			return err
		}
	}
	return errors.New("the set's farm has not noticed for a minute that the pods have no owner; check it with 'dsfarm doctor'")
}
