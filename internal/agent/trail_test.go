package agent

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/intent"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

func TestATrailTellsAnOrderFromAStoreThatWentBack(t *testing.T) {
	written := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	report := func(created kv.Index, later time.Duration) kv.Entry {
		value, _ := json.Marshal(nodeinfo.Health{Time: written.Add(later)})
		return kv.Entry{Value: value, CreateIndex: created, ModifyIndex: 900}
	}
	stamped := func(created, modified, after kv.Index) kv.Entry {
		return kv.Entry{CreateIndex: created, ModifyIndex: modified, Flags: intent.Stamp{After: after, MinReady: time.Hour}.Flags()}
	}
	known := trail{}.following(stamped(10, 50, 10)).reported(report(12, 0))
	ours, absent, update := report(12, 0), kv.Entry{}, stamped(10, 70, 50)
	for name, c := range map[string]struct {
		report, intent kv.Entry
		wentBack       bool
	}{
		"an update":                         {ours, update, false},
		"an update by an older farm":        {ours, stamped(10, 70, 0), false},
		"a removal":                         {ours, absent, false},
		"a removal after a lost reply":      {report(12, time.Second), absent, false},
		"an update, the report deleted":     {absent, update, false},
		"a restore":                         {report(12, -time.Hour), stamped(10, 10, 5), true},
		"a restore, and then an update":     {report(12, -time.Hour), update, true},
		"a restore before the report":       {ours, stamped(10, 10, 0), true},
		"a restore to before the pod":       {absent, absent, true},
		"the same, and then an install":     {absent, stamped(70, 70, 69), true},
		"an import, the intent yet to come": {report(80, 0), absent, true},
		"an import over the live intent":    {ours, stamped(10, 70, 5), true},
	} {
		if got := known.seeing(c.report).wentBack(c.intent); got != c.wentBack {
			t.Errorf("%s: went back is %t", name, got)
		}
	}
	if (trail{}).seeing(absent).wentBack(absent) {
		t.Error("a pod that was never reported on is doubted")
	}
}

func TestGoingBackDisturbsAPodThatHasBegunToChange(t *testing.T) {
	old, _ := manifest.Parse([]byte("id: app"))
	for name, c := range map[string]struct {
		pod  pods.Status
		want bool
	}{
		"still fetching": {pods.Status{Wanted: "new", Installed: old.Text}, false},
		"starting":       {pods.Status{Wanted: "new", Installed: old.Text, Starting: "new"}, true},
		"first start":    {pods.Status{Wanted: "new", Starting: "new"}, true},
	} {
		if got := disturbs(c.pod, old); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}
