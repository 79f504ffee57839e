package spec

import (
	"fmt"
	"strings"
	"testing"
)

func TestABadOverrideSaysWhereAndWhy(t *testing.T) {
	const signed = "node_name: a\nmanifest: |\n  -----BEGIN PGP SIGNED MESSAGE-----\n\n  id: a\n  -----BEGIN PGP SIGNATURE-----\n  -----END PGP SIGNATURE-----\n"
	large := fmt.Sprintf("{when: a, manifest: {config: {x: %s}}},", strings.Repeat("x", 100<<10))
	wantErrors(t, map[string]string{
		least + "overrides: {when: a}":                                                "line 3: overrides",
		least + "overrides: [{manifest: {}}]":                                         "needs both when",
		least + "overrides: [{when: 'a in', manifest: {}}]":                           "when",
		least + "overrides: [{when: a, manifest: [hunter2]}]":                         "a map of the fields that differ",
		least + "overrides: [{when: a, manifest: {id: b}}]":                           "leave the id alone",
		least + "overrides:\n- when: a\n  manifest: {launchables: {mian: {env: {}}}}": "line 5: overrides",
		least + "overrides: [" + strings.Repeat("{when: a, manifest: {}},", 33) + "]": "the limit is 32",
		least + "overrides: [" + strings.Repeat(large, 3) + "]":                       "over the limit of 256 KiB",
		signed + "overrides: [{when: a, manifest: {run_as: x}}]":                      "give a whole signed manifest",
	})
}

func TestAnOverrideRepeatsNoWarning(t *testing.T) {
	s := mustParse(t, "node_name: a\nmanifest: {id: a, colour: red}\noverrides:\n- {when: a, manifest: {shape: round}}\n- {when: a, manifest: {}}")
	if got := strings.Join(s.Warnings, "\n"); len(s.Warnings) != 3 || !strings.Contains(got, "line 4: overrides: unknown field \"shape\"") || !strings.Contains(got, "line 5: overrides: an earlier") {
		t.Errorf("the warnings are:\n%s", got)
	}
}
