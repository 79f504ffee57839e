package farm_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestFarmWithADeadConsulClientPagesOnlyWhatItKnows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		others  []string
		summary string
	}{
		"alone":        {nil, "and was the only farm"},
		"among others": {[]string{"two", "three"}, "and cannot tell whether the other farms (three, two) still serve"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, pager := testrig.StartConsul(t), testrig.StartPager(t)
			for _, other := range c.others {
				f, _ := start(t, farm.Config{Name: other, Consul: consul.Config{Address: server.Addr}})
				testrig.EventuallyNil(t, "another farm to be ready", f.Ready)
			}
			client := server.StartClient(t)
			f, _ := start(t, farm.Config{Name: "one", Consul: consul.Config{Address: client.Addr}, File: paging(t, pager), Timing: farm.Timing{Outage: 500 * time.Millisecond}})
			testrig.EventuallyNil(t, "the farm to be ready", f.Ready)

			client.Kill()
			testrig.Eventually(t, "a page", func() bool { return len(pager.Open()) > 0 })
			got := pager.Open()[0]
			if got.Summary != "dsfarm farm one cannot use Consul at "+client.Addr+", "+c.summary || got.Severity != "critical" ||
				strings.Contains(fmt.Sprint(got.Details), "nothing is scheduled") != (len(c.others) == 0) {
				t.Errorf("the incident is %+v", got)
			}
			client.Restart()
			testrig.Eventually(t, "the page to be resolved", func() bool { return len(pager.Open()) == 0 })
		})
	}
}
