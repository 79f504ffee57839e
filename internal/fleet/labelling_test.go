package fleet

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func labelAndRecord(node types.NodeName, written, published string) []kv.Entry {
	return []kv.Entry{
		{Key: keys.NodeLabels.Node(node), ModifyIndex: 1, Value: []byte(written)},
		{Key: keys.Nodes.Node(node), ModifyIndex: 2, Value: fmt.Appendf(nil, `{"boot_id": %q, "published": {"labels": %s}}`, node, published)},
	}
}

func TestAnOperatorsLabelWinsAndANodeGivesItselfNoOtherKind(t *testing.T) {
	entries := labelAndRecord("a", "az=b,dsfarm.io/cpus=2", `{"dsfarm.io/cpus": "64", "dsfarm.io/os": "linux", "role": "db", "az": "c"}`)
	for _, order := range [][]kv.Entry{entries, {entries[1], entries[0]}} {
		s := New()
		s.Apply(order, time.Time{})
		node := s.Node("a")
		got := fmt.Sprint(node.Labels, " ", node.Labelling.Written(), " ", node.Labelling.Published())
		if want := "az=b,dsfarm.io/cpus=2,dsfarm.io/os=linux az=b,dsfarm.io/cpus=2 dsfarm.io/os=linux"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNodesWithEqualLabelsShareThem(t *testing.T) {
	s := New()
	for _, node := range []types.NodeName{"a", "b"} {
		s.Apply(labelAndRecord(node, "role=web", `{"dsfarm.io/os": "linux"}`), time.Time{})
		runtime.GC()
	}
	if a, b := s.Node("a"), s.Node("b"); a.Labelling != b.Labelling || a.Published() != b.Published() {
		t.Error("each node has its own copy")
	}
}
