package doctor_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/admin/doctor"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func wantCheck(t *testing.T, cfg consul.Config, name string, result doctor.Result, text string) {
	t.Helper()
	client, err := consul.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	checks := doctor.Run(t.Context(), client, "")
	for _, check := range checks {
		if check.Name == name && check.Result == result && strings.Contains(check.Message, text) {
			return
		}
	}
	t.Errorf("want %s to be %s with %q, in %+v", name, result, text, checks)
}

func TestPermissionsAreCheckedWithoutAWrite(t *testing.T) {
	server := testrig.StartConsul(t, testrig.WithToken("root"),
		testrig.WithConfig(`{"primary_datacenter": "dc1", "acl": {"enabled": true, "default_policy": "deny", "tokens": {"master": "root"}}}`))
	token := func(name, rules string) consul.Config {
		policy, _, err := server.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: name, Rules: rules}, nil)
		if err != nil {
			t.Fatal(err)
		}
		made, _, err := server.Client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: policy.ID}}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return consul.Config{Address: server.Addr, Token: made.SecretID}
	}
	const read, write = `key_prefix "" { policy = "read" }`, `key_prefix "" { policy = "write" }`
	server.Put("dsfarm/cluster", `{"format":1,"id":"a"}`)
	before := server.Snapshot("")

	wantCheck(t, consul.Config{Address: server.Addr, Token: "root"}, "permissions", doctor.OK, "an operator's and a farm's")
	wantCheck(t, consul.Config{Address: server.Addr, Token: "wrong"}, "permissions", doctor.Fail, "does not know this token")
	wantCheck(t, token("reader", read), "permissions", doctor.Warn, "must also write daemon_sets/")
	wantCheck(t, token("operator", write+` key_prefix "intent/" { policy = "read" }`), "permissions", doctor.OK, "but not a farm's")
	wantCheck(t, token("blind", read+` key_prefix "reality/" { policy = "deny" }`), "permissions", doctor.Fail, "cannot read reality/.")
	if after := server.Snapshot(""); !maps.Equal(before, after) {
		t.Errorf("the keys went from %v to %v", before, after)
	}
}

func TestAConsulThatIsCutOff(t *testing.T) {
	proxy := testrig.StartProxy(t, testrig.StartConsul(t))
	proxy.Set(testrig.Cut())
	wantCheck(t, consul.Config{Address: proxy.Addr}, "consul", doctor.Fail, "cannot reach Consul at "+proxy.Addr)
}
