//go:build vault

package integration

import (
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestASecretInVaultRotatesWithinTheBudgetAndOutlastsVault(t *testing.T) {
	t.Parallel()
	f, vault := newFleet(t), testrig.StartVault(t)
	f.env = []string{"VAULT_ADDR=" + vault.URL}
	store := func(value string) { vault.CLI(value, "kv", "put", "secret/edge", "key=-") }
	r := f.startRotation(`vault: "secret/edge#key"`, store, "--vault-token-file", f.file(vault.Token("secret/data/edge")))
	r.goThroughItAll(func() {
		vault.Signal(syscall.SIGKILL)
		r.nodes[0].waitWarning("cannot read the secret key")
	})
}
