package agent

import (
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/orders"
)

func TestWhichOrdersAreObeyed(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const soon = "2030-01-01T02:00:00Z"
	for name, c := range map[string]struct {
		key, value string
		index      kv.Index
		obeyed     bool
		warning    string
	}{
		"a node":                 {"suspend", soon, 11, true, ""},
		"typed with an offset":   {"suspend/app", "\ufeff2030-01-01T03:00:00+02:00  a\treason\r\n", 11, true, ""},
		"a restart":              {"restart/app", soon, 11, true, ""},
		"lapsed":                 {"suspend", "2030-01-01T00:00:00Z", 11, false, ""},
		"unseen, from a restore": {"suspend", soon, 9, false, "has come back"},
		"a restart from one":     {"restart/app", soon, 9, false, ""},
		"a duration":             {"suspend", "2h", 11, false, `such as 2030-01-31T18:00:00Z, and not "2h"`},
		"a long reason":          {"suspend", soon + " " + strings.Repeat("x", 401), 11, false, "shorten them to 400"},
		"a restart of no pod":    {"restart", soon, 11, false, "restart/POD"},
		"a set for a pod":        {"suspend/ds/logs", soon, 11, false, "suspend/POD"},
	} {
		entry := kv.Entry{Key: orders.Folder("web1") + c.key, Value: []byte(c.value), ModifyIndex: c.index}
		next, todo := ledger{Index: 10}.reading("web1", []kv.Entry{entry}, 11, now)
		warnings := strings.Join(todo.warnings, "\n")
		if obeyed := len(next.Suspensions)+len(todo.restarts) == 1; obeyed != c.obeyed || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%s: obeyed is %t, and the warnings are %q", name, obeyed, warnings)
		}
	}
}
