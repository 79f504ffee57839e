package testrig

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
)

func TestHelpersAndTheCLISeeOneStore(t *testing.T) {
	t.Parallel()
	c := StartConsul(t)
	if keys := c.Keys(""); len(keys) != 0 {
		t.Fatalf("a new server has keys %q", keys)
	}
	c.Put("a/1", "one")
	c.CLI("kv", "put", "a/2", "two")
	c.Put("b", "")

	if got := c.CLI("kv", "get", "a/1"); got != "one\n" {
		t.Errorf("the CLI read %q", got)
	}
	if got, ok := c.Get("a/2"); got != "two" || !ok {
		t.Errorf("Get = %q, %t", got, ok)
	}
	if got := c.Snapshot("a/"); len(got) != 2 || got["a/1"] != c.Index("a/1") || got["a/2"] <= got["a/1"] {
		t.Errorf("Snapshot = %v", got)
	}
	c.DeleteTree("a/")
	if got := c.Keys(""); !slices.Equal(got, []string{"b"}) {
		t.Errorf("Keys = %q", got)
	}
	c.Delete("b")
	if _, ok := c.Get("b"); ok || c.Index("b") != 0 {
		t.Error("b outlived Delete")
	}
}

func TestEnvHidesTheDevelopersOwnCluster(t *testing.T) {
	t.Setenv("CONSUL_HTTP_TOKEN", "production")
	got := slices.DeleteFunc(envFor("127.0.0.1:1", ""), func(e string) bool { return !strings.HasPrefix(e, "CONSUL_") })
	if !slices.Equal(got, []string{"CONSUL_HTTP_ADDR=127.0.0.1:1"}) {
		t.Errorf("Consul's variables are %q", got)
	}
}

func TestConsulCanDenyByDefault(t *testing.T) {
	t.Parallel()
	c := StartConsul(t, WithToken("root"),
		WithConfig(`{"primary_datacenter": "dc1", "acl": {"enabled": true, "default_policy": "deny", "tokens": {"master": "root"}}}`))
	c.CLI("kv", "put", "a", "1")
	if got, _ := c.Get("a"); got != "1" {
		t.Errorf("a = %q", got)
	}
	if _, err := newClient(t, c.Addr, "").KV().Put(&api.KVPair{Key: "a"}, nil); err == nil {
		t.Error("a write with no token succeeded")
	}
}
