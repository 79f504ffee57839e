package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// securedFleet is a fleet whose Consul denies by default and demands mutual TLS.
type securedFleet struct {
	*fleet
	secure  *testrig.SecureConsul
	secrets []string
}

func newSecuredFleet(t *testing.T) *securedFleet {
	t.Helper()
	secure := testrig.StartSecureConsul(t)
	return &securedFleet{fleet: &fleet{Consul: secure.Consul, t: t}, secure: secure}
}

// role is a policy, and a token file that grants it.
type role struct {
	f      *securedFleet
	policy *api.ACLPolicy
	// rules are those of the files in deploy/acl.
	rules     string
	token     *api.ACLToken
	tokenFile string
}

// newRole loads files of deploy/acl, filled in for a node, as one policy.
func (f *securedFleet) newRole(node string, files ...string) *role {
	f.t.Helper()
	consulNode, err := f.Client.Agent().NodeName()
	f.must(err)
	r := &role{f: f, tokenFile: f.file("")}
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(testrig.Root(f.t), "deploy", "acl", file+".hcl"))
		f.must(err)
		r.rules += strings.NewReplacer("NODE_NAME", node, "CONSUL_NODE", consulNode, "SECRET_GROUP", "edge", "SERVICE_NAME", "edge").Replace(string(text))
	}
	r.policy, _, err = f.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: fmt.Sprint(files[0], len(f.secrets)), Rules: r.rules}, nil)
	f.must(err)
	r.newToken()
	return r
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// newToken puts a new token in the file.
func (r *role) newToken() {
	r.f.t.Helper()
	var err error
	r.token, _, err = r.f.Client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: r.policy.ID}}}, nil)
	r.f.must(err)
	r.f.must(atomicfile.Write(r.tokenFile, []byte(r.token.SecretID+"\n")))
	r.f.secrets = append(r.f.secrets, r.token.SecretID)
}

// rotate replaces the token, and deletes the old one.
func (r *role) rotate() {
	r.f.t.Helper()
	old := r.token
	r.newToken()
	_, err := r.f.Client.ACL().TokenDelete(old.AccessorID, nil)
	r.f.must(err)
}

// withhold makes the policy that of the files, less the rules that name these keys.
func (r *role) withhold(keys ...string) {
	r.f.t.Helper()
	r.policy.Rules = strings.Join(slices.DeleteFunc(strings.Split(r.rules, "\n"), func(rule string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(rule, `"`+key+`"`) })
	}), "\n")
	_, _, err := r.f.Client.ACL().PolicyUpdate(r.policy, nil)
	r.f.must(err)
}

func (r *role) restore() { r.withhold() }

// flags make a command use the role's token, over mutual TLS.
func (r *role) flags(more ...string) []string {
	s := r.f.secure
	return slices.Concat(more, []string{
		"--http-addr", s.URL, "--token-file", r.tokenFile, "--ca-file", s.TLS.CAFile, "--client-cert", s.TLS.CertFile, "--client-key", s.TLS.KeyFile,
	})
}

func (r *role) client() *api.Client {
	r.f.t.Helper()
	client, err := api.NewClient(&api.Config{Address: r.f.secure.URL, TLSConfig: r.f.secure.TLS, TokenFile: r.tokenFile})
	r.f.must(err)
	return client
}

// wantNoToken fails if any token is in the texts, or stored in Consul KV.
func (f *securedFleet) wantNoToken(texts ...string) {
	f.t.Helper()
	pairs, _, err := f.Client.KV().List("", nil)
	f.must(err)
	for _, pair := range pairs {
		texts = append(texts, string(pair.Value))
	}
	for _, text := range texts {
		if slices.ContainsFunc(f.secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
			f.t.Errorf("a token is in: %s", text)
		}
	}
}
