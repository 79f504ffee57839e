package testrig

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// Vault is a real Vault in its development mode, with KV version 2 at secret/.
type Vault struct {
	*Process
	URL string
	env []string
}

// StartVault runs the vault that is on PATH, on loopback, until the test ends.
func StartVault(t testing.TB) *Vault {
	t.Helper()
	port, reservation, err := localconsul.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reservation.Close() })
	address := fmt.Sprint("127.0.0.1:", port)
	v := &Vault{URL: "http://" + address}
	// The server saves its token in HOME.
	v.env = []string{"HOME=" + t.TempDir(), "VAULT_ADDR=" + v.URL, "VAULT_TOKEN=root"}
	server := exec.Command("vault", "server", "-dev", "-dev-root-token-id=root", "-dev-listen-address="+address)
	server.Env = v.env
	v.Process = StartProcess(t, server)
	v.WaitForOutput("Root Token")
	// A KV engine of version 2 refuses requests while it sets itself up.
	EventuallyNil(t, "Vault to take a write", func() error {
		_, err := v.run("", "kv", "put", "secret/ready", "ready=yes")
		return err
	})
	return v
}

func (v *Vault) run(input string, args ...string) (string, error) {
	cmd := exec.Command("vault", args...)
	cmd.Env, cmd.Stdin = v.env, strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return string(output), err
}

// CLI runs the vault command with the root token, and returns its output.
func (v *Vault) CLI(input string, args ...string) string {
	v.t.Helper()
	output, err := v.run(input, args...)
	if err != nil {
		v.t.Fatal(err)
	}
	return output
}

// Token returns a new token that may read these paths, and no others.
func (v *Vault) Token(paths ...string) string {
	v.t.Helper()
	var policy string
	for _, path := range paths {
		policy += fmt.Sprintf("path %q { capabilities = [\"read\"] }\n", path)
	}
	name := strings.NewReplacer("/", "-", "*", "all").Replace(strings.Join(paths, "-"))
	v.CLI(policy, "policy", "write", name, "-")
	return v.CLI("", "token", "create", "-field=token", "-policy="+name)
}
