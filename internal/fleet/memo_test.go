package fleet

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
)

func TestAMemoSharesWhatIsUsedAndForgetsTheRest(t *testing.T) {
	var m memo[blueprint.Manifest]
	used := m.get([]byte("id: used"), decodeManifest)
	for i := range 2000 {
		m.get(fmt.Appendf(nil, "id: pod%d", i), decodeManifest)
		if i%100 == 0 {
			runtime.GC()
		}
	}
	if m.get([]byte("id: used"), decodeManifest) != used || m.get([]byte("["), decodeManifest) != Unreadable {
		t.Error("a result in use is no longer shared")
	}
	if len(m.results) > 4*minPurgeAt {
		t.Errorf("%d entries are kept for one result in use", len(m.results))
	}
}
