package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// objections says what storing some sets, and deleting others, would undo that a person
// or another source did.
func (s Source) objections(state *fleet.State, sets, gone []*fleet.Set) (all []string) {
	for _, set := range sets {
		old := state.Set(set.Ref)
		if owner := stampOf(state, old).source; s.Name != "" && owner != "" && owner != s.Name {
			all = append(all, fmt.Sprintf("%s belongs to the source %s", set.Ref, words.Clip(owner)))
		}
		all = append(all, overrulings(state, set.Ref, set)...)
		for _, renamed := range gone {
			if old == nil && renamed.Err == nil && renamed.Spec.Manifest.ID == set.Spec.Manifest.ID {
				all = append(all, overrulings(state, renamed.Ref, set)...)
			}
		}
	}
	for _, set := range gone {
		if set.Err == nil && set.Spec.Disabled && !stampOf(state, set).disabled {
			all = append(all, fmt.Sprintf("%s is disabled, and pruning deletes it", set.Ref))
		}
	}
	if len(gone) > 0 && len(s.Skipped) > 0 {
		all = append(all, fmt.Sprintf("%s would be pruned, and its file may be in %s; pass -R to read subfolders", gone[0].Ref, words.Some(s.Skipped)))
	}
	return all
}

// overrulings says which of an operator's decisions about a set a spec would undo.
func overrulings(state *fleet.State, ref types.SetRef, set *fleet.Set) (all []string) {
	old, revision := state.Set(ref), set.Blueprint.Revision
	valid := old != nil && old.Err == nil
	if slices.Contains(wordsIn(state.Entry(keys.Undone.Set(ref))), string(revision)) && (!valid || old.Blueprint.Revision != revision) {
		all = append(all, fmt.Sprintf("'rollout undo' took revision %s of %s back, and the file ships it again; revert or mend the file", revision, ref))
	}
	if !valid {
		return all
	}
	own := stampOf(state, old)
	if old.Spec.Disabled && !set.Spec.Disabled && !own.disabled {
		all = append(all, fmt.Sprintf("%s is disabled, and the file enables it; 'disabled: true' in the file keeps it so, and 'dsfarm enable %[1]s' ends it", ref))
	}
	if old.Spec.Rollout.Paused && !set.Spec.Rollout.Paused && !own.paused {
		all = append(all, fmt.Sprintf("the rollout of %s is paused, and the file resumes it; 'paused: true' under rollout keeps it so, and 'dsfarm rollout resume %[1]s' ends it", ref))
	}
	return all
}

// shipping returns what goes with a spec that brings a revision, which then no longer
// counts as taken back. A source also loses to an undo that it races.
func (s Source) shipping(state *fleet.State, ref types.SetRef, brings types.Revision) []kv.Op {
	if brings == "" {
		return nil
	}
	list := state.Entry(keys.Undone.Set(ref))
	if ops := noteUndone(list, brings); len(ops) > 0 || s.Name == "" {
		return ops
	}
	return []kv.Op{kv.Unchanged(list.Key, list.ModifyIndex)}
}

// undoneKept is how many revisions are remembered as taken back.
const undoneKept = 10

// noteUndone returns the write, if any, that takes one revision off a set's list of those
// taken back, and adds some others.
func noteUndone(list kv.Entry, shipped types.Revision, taken ...types.Revision) []kv.Op {
	had := wordsIn(list)
	listed := slices.DeleteFunc(slices.Clone(had), func(word string) bool {
		return types.Revision(word) == shipped || slices.Contains(taken, types.Revision(word))
	})
	for _, revision := range taken {
		listed = append(listed, string(revision))
	}
	switch {
	case slices.Equal(had, listed):
		return nil
	case len(listed) == 0:
		return deleteOps(list)
	default:
		return []kv.Op{kv.Replace(list, []byte(strings.Join(listed[max(0, len(listed)-undoneKept):], "\n")))}
	}
}
