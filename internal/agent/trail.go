package agent

import (
	"encoding/json"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/intent"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// trail is what the agent last knew of one pod's keys. A real update or removal
// leaves the pod's health report as the agent wrote it, and a restore or an import
// does not, so with a trail the agent can tell an order from a store that went back.
type trail struct {
	// IntentCreated and IntentIndex are the indexes of the intent last followed.
	IntentCreated kv.Index `json:"intent_created,omitempty"`
	IntentIndex   kv.Index `json:"intent_index,omitempty"`
	// MinReady is from that intent's stamp.
	MinReady time.Duration `json:"min_ready,omitempty"`

	// ReportCreated and ReportTime are those of the health report last stored.
	ReportCreated kv.Index  `json:"report_created,omitempty"`
	ReportTime    time.Time `json:"report_time,omitzero"`

	// Doubt outlasts the report that raised it, since the agent writes that again.
	Doubt doubt `json:"doubt,omitempty"`
	// Kept is set while the pod is left as it is because of that.
	Kept nodeinfo.Keeping `json:"kept,omitempty"`
}

// doubt is what has become of a report behind the agent's back.
type doubt string

const (
	noDoubt        doubt = ""
	reportDeleted  doubt = "deleted"
	reportReplaced doubt = "replaced"
)

func reportTime(report kv.Entry) (time.Time, bool) {
	var health nodeinfo.Health
	err := json.Unmarshal(report.Value, &health)
	return health.Time, err == nil && !health.Time.IsZero()
}

// seeing returns the trail after a look at the pod's stored report. A later report
// is the agent's own, whose reply was lost.
func (t trail) seeing(report kv.Entry) trail {
	at, readable := reportTime(report)
	switch {
	case t.ReportCreated == 0 || t.Doubt == reportReplaced:
	case !readable:
		t.Doubt = reportDeleted
	case report.CreateIndex != t.ReportCreated || at.Before(t.ReportTime):
		t.Doubt = reportReplaced
	}
	return t
}

// reported returns the trail once a report is known to be stored.
func (t trail) reported(report kv.Entry) trail {
	t.ReportCreated = report.CreateIndex
	t.ReportTime, _ = reportTime(report)
	return t
}

// following returns the trail of a pod that does as an intent says.
func (t trail) following(entry kv.Entry) trail {
	t.IntentCreated, t.IntentIndex, t.MinReady = entry.CreateIndex, entry.ModifyIndex, intent.StampOf(entry).MinReady
	t.Doubt, t.Kept = noDoubt, ""
	return t
}

// wentBack reports whether an intent that is absent, or is not what the pod runs,
// may come from the past.
func (t trail) wentBack(entry kv.Entry) bool {
	switch after := intent.StampOf(entry).After; {
	case t.Kept != "" || t.Doubt == reportReplaced:
		return true
	case !entry.Exists():
		return t.Doubt == reportDeleted
	case entry.ModifyIndex < t.IntentIndex || after != 0 && after < t.IntentIndex:
		// An import over a live store may bring the intent before the report.
		return true
	default:
		// Somebody has deleted the report alone, unless the intent is a new key too.
		return t.Doubt == reportDeleted && entry.CreateIndex != t.IntentCreated
	}
}
