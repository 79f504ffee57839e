package keys

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// P2, operators' scripts and ACL policies all depend on these.
func TestLayout(t *testing.T) {
	ds, rc := types.SetRef{Kind: types.DaemonSet, ID: "logs"}, types.SetRef{Kind: types.ReplicationController, ID: "app"}
	for want, got := range map[string]string{
		"daemon_sets/logs":                             Spec(ds),
		"lock/daemon_sets/logs":                        Lock(ds),
		"lock/replication_controllers/app":             Lock(rc),
		"labels/node/web1":                             NodeLabels.Node("web1"),
		"labels/pod/web1/p":                            PodLabels.Pod("web1", "p"),
		"intent/web1/":                                 Intents.Folder("web1"),
		"health/p/web1":                                P2Health("web1", "p"),
		"dsfarm/health/web1/p":                         Healths.Pod("web1", "p"),
		"dsfarm/status/daemon_sets/logs":               Status(ds),
		"dsfarm/approvals/replication_controllers/app": Approval(rc),
		"dsfarm/events/daemon_sets/logs":               SetEvents(ds),
		"dsfarm/revisions/daemon_sets/logs/spec":       LastSpec(ds),
		"dsfarm/taints/web1/cordoned":                  Taint("web1", Cordoned),
		"daemon_set_id":                                OwnerLabel(ds.Kind),
		"replication_controller_id":                    OwnerLabel(rc.Kind),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, set := range []types.SetRef{ds, rc} {
		if got, ok := ParseSet(Spec(set)); !ok || got != set {
			t.Errorf("ParseSet(%s) gives %v, %v", Spec(set), got, ok)
		}
	}
	for _, path := range []string{"", "daemon_sets", "daemon_sets/", "rolls/a"} {
		if got, ok := ParseSet(path); ok {
			t.Errorf("ParseSet(%q) gives %v", path, got)
		}
	}
}

func TestPairNeedsExactlyTwoSegments(t *testing.T) {
	if node, pod, ok := Intents.Pair("intent/a/b"); !ok || node != "a" || pod != "b" {
		t.Errorf("got %q, %q, %v", node, pod, ok)
	}
	for _, key := range []string{"intent/a", "intent/a/", "intent//b", "intent/a/b/c"} {
		if _, _, ok := Intents.Pair(key); ok {
			t.Errorf("%s counts as a pair", key)
		}
	}
}

func TestParsePrefix(t *testing.T) {
	for text, want := range map[string]Prefix{"": "", "/": "", "a": "a/", "/a/b/": "a/b/"} {
		if got, err := ParsePrefix(text); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"a//b", "a/../b", "a b", strings.Repeat("a", 201)} {
		if _, err := ParsePrefix(text); err == nil || !strings.Contains(err.Error(), "--prefix") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestArgReachesACommandAsOneWord(t *testing.T) {
	if got := Prefix("team/").Arg("daemon_sets/logs-1.a"); got != "team/daemon_sets/logs-1.a" {
		t.Errorf("a plain key became %s", got)
	}
	for _, key := range []string{"a b", "it's", "$HOME", "$(echo x)", "a;echo x", "*", "a\nb"} {
		arg := Prefix("team/").Arg(key)
		if got, err := exec.Command("sh", "-c", "printf '[%s]' "+arg).Output(); err != nil || string(got) != "[team/"+key+"]" {
			t.Errorf("the shell reads %s as %s, %v", arg, got, err)
		}
	}
}
