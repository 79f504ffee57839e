//go:build vault

package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func inVault(place string) manifest.Secret {
	path, field, _ := strings.Cut(place, "#")
	return manifest.Secret{Name: "key", Source: manifest.FromVault, Path: path, Field: field}
}

func TestVaultIsReadAsItsOwnCommandReadsIt(t *testing.T) {
	server := testrig.StartVault(t)
	t.Setenv("VAULT_ADDR", server.URL)
	server.CLI("", "secrets", "enable", "-path=team/old", "-version=1", "kv")
	server.CLI("", "secrets", "enable", "transit")
	for _, path := range []string{"secret/edge", "secret/data/a b", "secret/deleted", "secret/other", "team/old/edge"} {
		server.CLI(`{"key": "value of `+path+`\n", "port": 12345678901234567890, "data": "plain", "empty": ""}`, "kv", "put", path, "-")
	}
	server.CLI("", "kv", "delete", "secret/deleted")
	first := server.Token("secret/data/edge", "secret/data/data/*", "secret/data/deleted", "secret/data/absent", "team/old/*", "transit/*")
	tokenFile := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(tokenFile, []byte(first+"\n"), 0o600))
	sources := Sources{Vault: NewVault(tokenFile)}

	for _, place := range []string{"secret/edge#key", "secret/edge#port", "secret/edge#data", "secret/data/a b#key", "team/old/edge#key", "team/old/edge#data"} {
		secret := inVault(place)
		wantValue(t, sources, secret, server.CLI("", "kv", "get", "-field="+secret.Field, secret.Path))
	}
	for place, why := range map[string]string{
		"secret/edge#kee":     `it has no field "kee"`,
		"secret/edge#empty":   "it is empty",
		"secret/absent#key":   "there is no such secret",
		"secret/deleted#key":  "there is no such secret",
		"team/old/absent#key": "there is no such secret",
		"secret/other#key":    "the token's policy",
		"nowhere/edge#key":    "check the path",
		"transit/keys/x#key":  "only KV engines",
	} {
		wantFault(t, sources, inVault(place), why)
	}

	server.CLI("", "token", "revoke", first)
	wantFault(t, sources, inVault("secret/edge#key"), "--vault-token-file")
	must(t, os.WriteFile(tokenFile, []byte(server.Token("secret/data/other")), 0o600))
	wantValue(t, sources, inVault("secret/other#key"), "value of secret/other\n")
	must(t, os.Remove(tokenFile))
	wantFault(t, sources, inVault("secret/other#key"), "--vault-token-file "+tokenFile)
}
