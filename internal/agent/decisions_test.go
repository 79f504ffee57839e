package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

func stored(key, value string) kv.Entry {
	return kv.Entry{Key: key, Value: []byte(value), ModifyIndex: 7}
}

func TestStopRule(t *testing.T) {
	const key = "labels/pod/web1/logs"
	for name, c := range map[string]struct {
		labels            kv.Entry
		cluster, accepted cluster.ID
		stop              bool
		warning           string
	}{
		"no labels":          {cluster: "a", stop: true},
		"labels, no owner":   {labels: stored(key, `{"team":"x"}`), cluster: "a", stop: true},
		"a daemon set":       {labels: stored(key, `{"daemon_set_id":"x"}`), cluster: "a"},
		"a controller":       {labels: stored(key, `{"replication_controller_id":"x"}`), cluster: "a"},
		"blank labels":       {labels: stored(key, ""), cluster: "a", warning: "consul kv delete " + key},
		"another cluster":    {cluster: "b", warning: "--accept-cluster"},
		"accepted":           {cluster: "b", accepted: "b", stop: true},
		"accepted but owned": {labels: stored(key, "daemon_set_id=x"), cluster: "b", accepted: "b"},
		"emptied once more":  {cluster: "c", accepted: "b", warning: "--accept-cluster"},
	} {
		stop, warning := orphan{id: "logs", labels: c.labels, cameFrom: "a", cluster: c.cluster, accepted: c.accepted}.judge("")
		if stop != c.stop || !strings.Contains(warning, c.warning) || (warning == "") != (c.warning == "") {
			t.Errorf("%s: stop = %v, warning = %q", name, stop, warning)
		}
	}
}

func TestRecoverIsOfferedOnlyForAPodThatItCanStop(t *testing.T) {
	for _, keepable := range []bool{false, true} {
		_, warning := orphan{id: "logs", cameFrom: "a", cluster: "b", keepable: keepable}.judge("")
		if strings.Contains(warning, "dsfarm recover") != keepable {
			t.Errorf("keepable: %t, warning: %s", keepable, warning)
		}
	}
}

func TestMergeLabels(t *testing.T) {
	wanted := labels.Set{"role": "web", "az": "a"}
	for before, after := range map[string]string{
		"# mine\nrole = db, az=b\r\n": "# mine\nrole = db, az=b\r\n",
		"role=db # mine\n":            "role=db # mine\naz=a\n",
		"# mine\nrole: db\n":          "# mine\nrole: db\naz: a\n",
		`{"role": "db"}`:              `{"az":"a","role":"db"}`,
		"{}":                          `{"az":"a","role":"web"}`,
	} {
		if got, err := mergeLabels(stored("k", before), wanted); err != nil || string(got) != after {
			t.Errorf("%q became %q, %v; want %q", before, got, err, after)
		}
	}
	if got, err := mergeLabels(kv.Entry{}, wanted); err != nil || string(got) != `{"az":"a","role":"web"}` {
		t.Errorf("a new node gets %q, %v", got, err)
	}
	for _, unreadable := range []string{"", "{role"} {
		if got, err := mergeLabels(stored("k", unreadable), wanted); err == nil {
			t.Errorf("%q became %q", unreadable, got)
		}
	}
}

func TestCorrections(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	running := []pods.Status{
		{ID: "logs", Installed: "id: logs\r\n", Health: nodeinfo.Passing},
		{ID: "slow", Health: nodeinfo.Unknown},
	}
	reports := podReports{node: "web1", realities: []kv.Entry{
		stored("reality/web1/", ""),
		stored("reality/web1/0b1e4a7c-52d3-4f6e-9a8b-0c1d2e3f4a5b", `{"pod_key":"x"}`),
		stored("reality/web1/gone", "id: gone"),
		stored("reality/web1/slow", "id: slow"),
	}}
	check := func(at time.Time, want ...string) []kv.Op {
		t.Helper()
		ops := slices.Concat(reports.corrections(running, at)...)
		var got []string
		for _, op := range ops {
			got = append(got, fmt.Sprint(op.Verb, " ", op.Key))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		return ops
	}
	ops := check(now, "delete-cas reality/web1/gone", "cas dsfarm/health/web1/logs", "cas reality/web1/logs",
		"cas dsfarm/health/web1/slow", "delete-cas reality/web1/slow")

	reports.healths = []kv.Entry{stored(ops[1].Key, string(ops[1].Value)), stored(ops[3].Key, string(ops[3].Value))}
	reports.realities = []kv.Entry{stored("reality/web1/logs", "id: logs\r\n")}
	check(now.Add(time.Hour))
	running[0].Restarts++
	check(now.Add(time.Hour), "cas dsfarm/health/web1/logs")
}

func eventTypes(all []events.Event) string {
	var names []string
	for _, event := range all {
		names = append(names, event.Type)
	}
	return strings.Join(names, " ")
}

func TestChangeEvents(t *testing.T) {
	record := func(boot string, ready, full bool) nodeinfo.Node {
		return nodeinfo.Node{BootID: boot, Conditions: []nodeinfo.Condition{{Type: nodeinfo.Ready, Status: ready}, {Type: nodeinfo.OutOfDisk, Status: full}}}
	}
	for _, c := range []struct {
		was, is nodeinfo.Node
		want    string
	}{
		{nodeinfo.Node{}, record("1", true, false), ""},
		{nodeinfo.Node{}, record("1", true, true), "out_of_disk"},
		{record("1", true, true), record("2", true, false), "rebooted disk_recovered"},
		{record("1", true, false), record("", false, false), "not_ready"},
		{record("1", false, false), record("1", true, false), "ready"},
	} {
		if got := eventTypes(changeEvents(c.was, c.is)); got != c.want {
			t.Errorf("%+v to %+v: got %q, want %q", c.was, c.is, got, c.want)
		}
	}
}

func TestTaintEvents(t *testing.T) {
	entries := []kv.Entry{stored("t/", ""), stored("t/cordoned", "new\ndisk"), stored("t/gpu", "")}
	names, news := taintEvents([]string{"gpu", "old"}, "t/", entries)
	if eventTypes(news) != "cordoned untainted" || !strings.Contains(news[0].Message, `"new disk"`) {
		t.Errorf("got %+v", news)
	}
	_, news = taintEvents(names, "t/", entries)
	if len(news) > 0 {
		t.Errorf("told again: %+v", news)
	}
}

func TestStateFile(t *testing.T) {
	root := t.TempDir()
	first, err := loadState(root, "web1")
	if err != nil {
		t.Fatal(err)
	}
	first.Session = "s"
	if err := first.save(); err != nil {
		t.Fatal(err)
	}
	if again, err := loadState(root, "web1"); err != nil || again.Session != "s" || again.RootID != first.RootID {
		t.Errorf("read back %+v, %v", again, err)
	}
	load := func(text string) error {
		if err := os.WriteFile(filepath.Join(root, stateName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := loadState(root, "web1")
		return err
	}
	if err := load(`{"format":2,"node":{}}`); !errors.Is(err, cluster.ErrNewerFormat) {
		t.Errorf("a newer format gives %v", err)
	}
	if err := load(""); err != nil {
		t.Errorf("an empty file gives %v", err)
	}
	if name, err := DefaultNode(root); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("an empty file names the node %q, %v", name, err)
	}
}
