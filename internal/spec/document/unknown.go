package document

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxTypos is the most edits that a misspelling is taken to hold.
const maxTypos = 3

// Hints gives advice for names that are no fields, but that people are likely to write.
// A name matches whatever its case, '_' and '-'.
type Hints []Hint

// Hint is the advice for some names.
type Hint struct {
	Names  []string
	Advice string
}

// Unknown says that name is not in table, and what to write in its place.
func (h Hints) Unknown(name string, table Table) string {
	typed, valid := fold(leadingName.FindString(name)), slices.Sorted(maps.Keys(table))
	nearest := nearestName(typed, valid)
	hint := slices.IndexFunc(h, func(hint Hint) bool {
		return slices.ContainsFunc(hint.Names, func(name string) bool { return fold(name) == typed })
	})
	advice := "the valid names are " + strings.Join(valid, ", ")
	switch {
	case hint >= 0 && fold(nearest) != typed:
		advice = h[hint].Advice
	case nearest != "":
		advice = fmt.Sprintf("the nearest valid name is %q", nearest)
	}
	return fmt.Sprintf("unknown field %s; %s", QuoteName(name), advice)
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// nearestName returns the valid name that a folded one could be a slip for, if any.
func nearestName(typed string, valid []string) (nearest string) {
	allowed := min(max(1, (len(typed)+1)/3), maxTypos)
	least := allowed + 1
	for _, name := range valid {
		distance := levenshtein.ComputeDistance(typed, fold(name))
		swapped := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(fold(name)))))
		if swapped || len(typed) > 3 && strings.Contains(fold(name), typed) { // "selector" means node_selector.
			distance = min(distance, allowed)
		}
		if distance < least {
			nearest, least = name, distance
		}
	}
	return nearest
}
