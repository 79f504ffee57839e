package farm_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestAFreezeEndsAPlanThatIsBeingWritten(t *testing.T) {
	t.Parallel()
	const nodes = 800
	server := testrig.StartConsul(t)
	for i := range nodes - 1 {
		server.Put(fmt.Sprint("labels/node/n", i), "{}")
	}
	putSets(server, 1)
	proxy := testrig.StartProxy(t, server)
	proxy.Set(testrig.Delay(time.Second).When(func(r testrig.Request) bool { return r.IsTxn() && bytes.Contains(r.Body, []byte(`"intent/`)) }))
	start(t, farm.Config{Name: "one", Consul: consul.Config{Address: proxy.Addr}, Limits: farm.Limits{Writers: 1}})
	testrig.Eventually(t, "the first pods", func() bool { return len(server.Keys("intent/")) > 0 })
	server.Put("dsfarm/approvals/freeze/daemon_sets/set0", "an audit")
	testrig.Eventually(t, "the freeze to show", func() bool {
		status, _ := server.Get("dsfarm/status/daemon_sets/set0")
		return strings.Contains(status, `"frozen"`)
	})
	if placed := len(server.Keys("intent/")); placed == nodes {
		t.Error("every pod was placed in spite of the freeze")
	}
}
