package testrig

import (
	"testing"

	"github.com/hashicorp/consul/api"
)

func TestClientAgentKeepsItsSessionsThroughACrashButNotALeave(t *testing.T) {
	t.Parallel()
	server := StartConsul(t)
	client := server.StartClient(t)
	session, _, err := client.Client.Session().CreateNoChecks(&api.SessionEntry{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	lives := func() bool {
		entry, _, err := server.Client.Session().Info(session, nil)
		if err != nil {
			t.Fatal(err)
		}
		return entry != nil
	}

	client.Kill()
	client.Restart()
	if !lives() {
		t.Error("a crash ended the session")
	}
	client.Leave()
	Eventually(t, "the session to end", func() bool { return !lives() })
	if err := client.Heal(t.Context()); err != nil {
		t.Fatal(err)
	}
	client.Put("a", "through the client")
	if value, _ := server.Get("a"); value != "through the client" {
		t.Errorf("the server has %q", value)
	}
}
