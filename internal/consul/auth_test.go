package consul_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestACLs(t *testing.T) {
	server := testrig.StartConsul(t, testrig.WithToken("root"),
		testrig.WithConfig(`{"primary_datacenter": "dc1", "acl": {"enabled": true, "default_policy": "deny", "tokens": {"master": "root"}}}`))
	policy, _, err := server.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: "open", Rules: `key_prefix "open/" { policy = "write" }`}, nil)
	if err != nil {
		t.Fatal(err)
	}
	limited, _, err := server.Client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: policy.ID}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "token")
	store := func(t *testing.T, token string) {
		if err := os.WriteFile(path, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	t.Run("a denial is not a lost race", func(t *testing.T) {
		for _, token := range []string{limited.SecretID, "not-a-known-token"} {
			client := connect(t, consul.Config{Address: server.Addr, Token: token})
			_, read := client.Get(t.Context(), "closed")
			_, write := client.Txn(t.Context(), kv.Put("open/a", 0, nil), kv.Put("closed", 0, nil))
			_, session := client.CreateSession(t.Context(), "test")
			for _, err := range []error{read, write, session} {
				if !errors.Is(err, consul.ErrDenied) || consul.IsConflict(err) || strings.Contains(err.Error(), token) {
					t.Errorf("want a denial that does not quote the token, got %v", err)
				}
			}
		}
	})

	t.Run("a token file is followed as it is rotated", func(t *testing.T) {
		store(t, limited.SecretID)
		client := connect(t, consul.Config{Address: server.Addr, TokenFile: path})
		if _, err := client.Get(t.Context(), "closed"); !errors.Is(err, consul.ErrDenied) {
			t.Fatalf("the first token gives %v", err)
		}
		store(t, "root")
		testrig.EventuallyNil(t, "the new token to be used for reads and sessions", func() error {
			_, read := client.Get(t.Context(), "closed")
			_, session := client.CreateSession(t.Context(), "test")
			return errors.Join(read, session)
		})
	})

	t.Run("a flag beats the environment", func(t *testing.T) {
		store(t, limited.SecretID)
		t.Setenv("CONSUL_HTTP_TOKEN_FILE", path)
		if _, err := connect(t, consul.Config{Address: server.Addr, Token: "root"}).Get(t.Context(), "closed"); err != nil {
			t.Error(err)
		}
		if _, err := connect(t, consul.Config{Address: server.Addr}).Get(t.Context(), "open/a"); err != nil {
			t.Errorf("with no flag: %v", err)
		}
	})
}
