package pager_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestSenderIsPutRightWhenConsulIsRewound(t *testing.T) {
	t.Parallel()
	pager := &inbox{name: "pager"}
	o := open(t, pager)
	var group sync.WaitGroup
	group.Go(func() { o.Mend(t.Context()) })
	t.Cleanup(group.Wait)

	const contention = string(keys.Alerts) + "contention/daemon_sets/logs"
	o.firing(alertbook.Contention)
	var saved string
	testrig.Eventually(t, "the receipt", func() bool {
		saved, _ = o.Get(contention)
		return strings.Contains(saved, string(alertbook.Triggered))
	})
	o.firing()
	pager.wait(t, "+contention -contention")
	o.firing(alertbook.Overlap)
	o.waitStored(1)
	pager.wait(t, "+contention -contention +overlap")

	o.DeleteTree(string(keys.Alerts))
	o.Put(contention, saved)
	pager.wait(t, "+contention -contention +overlap +contention -overlap")
}
