package check

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestCheckerImportsOnlyTheStandardLibrary(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.Name}}{{end}}", ".").Output()
	if got := strings.Fields(string(output)); err != nil || !slices.Equal(got, []string{"check"}) {
		t.Errorf("the checker is built from %v (%v)", got, err)
	}
}

func build(number int) string {
	return fmt.Sprintf(`{"id":"p","config":{"set":"daemon_sets/s","number":%d}}`, number)
}

func (s Store) put(key, value string) {
	s[key] = Entry{Value: []byte(value), ModifyIndex: uint64(len(s))}
}

func encodeSpec(number int, autoRollback bool) []byte {
	spec, _ := json.Marshal(Spec{Selector: "web=1", Manifest: build(number), MaxRemovals: 1, Rollout: Rollout{MaxUnavailable: 1, AutoRollback: autoRollback}})
	return spec
}

// fleet has a set that wants build 2 on a and b, and has build 1 on a, b and c.
func fleet() Store {
	s := Store{"lock/daemon_sets/s": {Session: "x"}, "daemon_sets/s": {Value: encodeSpec(2, false)}}
	s.put("dsfarm/farms/x", `{"name":"f"}`)
	for node, labels := range map[string]string{"a": "web=1", "b": "web=1", "c": "web=0"} {
		s["dsfarm/alive/"+node] = Entry{Session: node}
		s.put("labels/node/"+node, labels)
		s.put("labels/pod/"+node+"/p", `{"daemon_set_id":"s"}`)
		s.put("intent/"+node+"/p", build(1))
		s.put("reality/"+node+"/p", build(1))
		s.put("dsfarm/health/"+node+"/p", `{"Status":"passing"}`)
	}
	return s
}

func TestEachRuleOnWritesCanPassAndFail(t *testing.T) {
	now := time.Now()
	remove := func(node string) []Op {
		return []Op{{Verb: "delete-cas", Key: "intent/" + node + "/p"}, {Verb: "delete-cas", Key: "labels/pod/" + node + "/p"}}
	}
	update := []Op{{Verb: "cas", Key: "intent/a/p", Value: []byte(build(2))}}
	down := []Op{{Verb: "cas", Key: "dsfarm/events/node/a/recent"}}
	noted := func(notes ...Note) func(Store) {
		return func(s Store) {
			for i, note := range notes {
				note.Set = "daemon_sets/s"
				value, _ := json.Marshal(note)
				s.put(fmt.Sprint(Notes, i), string(value))
			}
		}
	}
	valued := func(values string) []Op {
		return []Op{{Verb: "cas", Key: "intent/a/p", Value: []byte("#dsfarm-values " + values + "\n" + build(2))}}
	}
	leading := func(s Store) { s["dsfarm/leader"] = Entry{Session: "x"} }
	forget := func(node string) []Op {
		return []Op{{Verb: "delete", Key: "dsfarm/nodes/" + node}, {Verb: "delete-tree", Key: "intent/" + node + "/"}}
	}
	// rollingBack has b on its way to some build, and every pod on build 3 until then.
	rollingBack := func(onB int) func(Store) {
		return func(s Store) {
			s.put("daemon_sets/s", string(encodeSpec(3, true)))
			for _, key := range []string{"intent/a/p", "reality/a/p", "reality/b/p"} {
				s.put(key, build(3))
			}
			s.put("intent/b/p", build(onB))
		}
	}
	spent := Note{Removed: 1, At: now}
	for name, c := range map[string]struct {
		given func(Store)
		ops   []Op
		want  Rule
	}{
		"a removal with cause":         {noted(), remove("c"), ""},
		"a removal without":            {noted(), remove("a"), Cause},
		"an owner left behind":         {noted(), remove("c")[:1], Ownership},
		"a lost lock":                  {func(s Store) { delete(s, "lock/daemon_sets/s") }, update, Fencing},
		"a node's event":               {leading, down, ""},
		"another node's zone":          {noted(), valued(`{"labels":{"az":"x"}}`), Values},
		"a turn unasked for":           {noted(), valued(`{"turn":"t"}`), Values},
		"an ended node deleted":        {leading, forget("spot1"), ""},
		"a live one":                   {leading, forget("a"), Cause},
		"a rollback past a broken pod": {rollingBack(4), update, ""},
		"a rollback past its budget":   {rollingBack(2), update, Budget},
		"one from a follower":          {noted(), down, Fencing},
		"one removal too many":         {noted(spent), remove("c"), Guard},
		"an approved one":              {noted(spent, Note{Offered: 1}, Note{Accepted: true}), remove("c"), ""},
		"an approval used twice":       {noted(spent, Note{Offered: 1}, Note{Accepted: true}, spent), remove("c"), Guard},
		"one after the window":         {noted(Note{Removed: 1, At: now.Add(-time.Hour)}), remove("c"), ""},
		"an update within budget":      {noted(), update, ""},
		"an update past it":            {func(s Store) { s.put("intent/b/p", build(2)) }, update, Budget},
	} {
		w := Write{Farm: "f", At: now, Ops: c.ops, Before: fleet(), Settled: 1000, Taken: map[Pod]bool{"b/p": true}}
		c.given(w.Before)
		var got Rule
		for _, v := range w.Judge() {
			got = v.Rule
		}
		if got != c.want {
			t.Errorf("%s: found %v, want the rule %q", name, w.Judge(), c.want)
		}
	}
}

func TestARestartNeedsAChangeOfIntent(t *testing.T) {
	now := time.Now()
	beats := []Beat{{Pid: 1, Build: 7, Start: true, File: "1", At: now}, {Pid: 1, Build: 7, At: now}, {Pid: 2, Build: 7, Start: true, File: "1", At: now}}
	seven := Change{Content: Content{Build: 7}}
	if _, found := Processes("a/p", []Change{seven, seven}, beats); found == nil {
		t.Error("a restart under one intent passed")
	}
	if running, found := Processes("a/p", []Change{seven, {}, seven}, beats); found != nil || running.Pid != 2 {
		t.Errorf("a removal and a return gave %v, with %+v running", found, running)
	}
	if _, found := Processes("a/p", []Change{seven, {Restored: true}, seven}, beats); found == nil {
		t.Error("a restore excused a restart")
	}
	if _, found := Processes("a/p", []Change{seven, {Content: Content{Build: 7, Turn: "t"}}}, beats); found != nil {
		t.Errorf("a turn gave %v", found)
	}
	beats[2].File = "2"
	if _, found := Processes("a/p", []Change{seven, {}, seven}, beats); len(found) != 1 || found[0].Rule != Data {
		t.Errorf("a lost file gave %v", found)
	}
}

func TestALastingCauseGivesOneIncident(t *testing.T) {
	const alert Alert = "invalid_spec/daemon_sets/s"
	for count, ok := range []bool{false, true, false} {
		pages := Pages{Incidents: map[Alert]int{alert: count}, Openings: map[Alert]int{alert: 2}, Lasting: []Alert{alert}}
		if found := pages.Judge(); (found == nil) != ok {
			t.Errorf("%d incidents gave %v", count, found)
		}
	}
}

func TestAGroupNeedsABurstAndStandsForItsMembers(t *testing.T) {
	const group Alert = "invalid_spec/group/pd"
	pages := Pages{Incidents: map[Alert]int{group: 1}, Openings: map[Alert]int{group: 1}}
	for i, id := range "abcdef" {
		pages.Openings["invalid_spec/daemon_sets/"+Alert(id)] = 1
		if found := pages.Judge(); (found == nil) != (i == burst) {
			t.Errorf("%d alerts gave %v", i+1, found)
		}
	}
	pages.Incidents[group] = 2
	store := Store{"dsfarm/alerts/invalid_spec/daemon_sets/f": {Value: []byte(`{"name": "invalid_spec", "deliveries": [{"id": "pd", "grouped": true}]}`)}}
	if owed := store.Owed(); pages.Judge() == nil || len(owed) != 1 || owed[0] != group {
		t.Errorf("a second incident passes, or the member is owed %v", owed)
	}
}
