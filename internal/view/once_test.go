package view_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestOnePodOfManyIsReadWithoutTheOthers(t *testing.T) {
	t.Parallel()
	const nodes, pods = 100, 21
	proxy := testrig.StartProxy(t, testrig.StartConsul(t))
	client, err := consul.New(consul.Config{Address: proxy.Addr, Prefix: "site/"})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	var ops []kv.Op
	for i := range nodes * pods {
		id := fmt.Sprint("pod", i%pods) // pod2 is the start of pod20
		ops = append(ops, kv.Op{Verb: kv.Set, Key: fmt.Sprintf("intent/web%d/%s", i/pods, id), Value: []byte("id: " + id + "\n#" + strings.Repeat("x", 500))})
	}
	for batch := range slices.Chunk(ops, kv.MaxOps) {
		if _, err := client.Txn(t.Context(), batch...); err != nil {
			t.Fatal(err)
		}
	}
	before := proxy.Stats().ResponseBytes
	proxy.Set(testrig.Status(429).When(testrig.Request.IsTxn).Times(1))

	state, err := view.Read(t.Context(), client, view.Pods(func(_ keys.Tree, _ types.NodeName, pod types.PodID) bool { return pod == "pod2" }))
	if err != nil {
		t.Fatal(err)
	}
	for i := range nodes {
		node := state.Node(types.NodeName(fmt.Sprint("web", i)))
		if node == nil || len(node.Pods) != 1 || node.Pods[0].Intent == nil || node.Pods[0].Intent.ID != "pod2" {
			t.Fatalf("web%d was read as %+v", i, node)
		}
	}
	if read := proxy.Stats().ResponseBytes - before; read > nodes*pods*500/2 {
		t.Errorf("that took %d bytes, over half of the tree's values", read)
	}
}
