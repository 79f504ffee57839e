package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

func TestRequires(t *testing.T) {
	for _, c := range []struct{ value, want, refusal string }{
		{"[ship, dns, ship]", "[dns ship] [pod/requires]", ""},
		{"[]", "[] []", ""},
		{"", "[] []", ""},
		{"ship", "[] []", "a list of pod ids"},
		{"[ds/logs]", "[] []", "not its set's name"},
		{"[app]", "[] []", "own id"},
		{"[" + strings.Repeat("a,", 17) + "]", "[] []", "the limit is 16"},
	} {
		m, err := manifest.Parse([]byte("id: app\nrequires: " + c.value))
		if err != nil {
			t.Fatalf("%s: a stored manifest must parse: %v", c.value, err)
		}
		refusal := fmt.Sprint(m.Refusal)
		if got := fmt.Sprint(m.Requires, m.Needs); got != c.want || (m.Refusal == nil) != (c.refusal == "") || !strings.Contains(refusal, c.refusal) {
			t.Errorf("%s gives %s and %q, want %s and %q", c.value, got, refusal, c.want, c.refusal)
		}
	}
}
