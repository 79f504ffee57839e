package secrets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"
)

const vaultTimeout = 15 * time.Second

// Vault reads from the KV engines of the server that the VAULT_* variables name.
type Vault struct {
	tokenFile string
	client    func() (*api.Client, error)
}

// NewVault reads nothing yet, so a mistake in Vault's settings troubles only the pods
// that use it. With no token file, the token is VAULT_TOKEN.
func NewVault(tokenFile string) *Vault {
	return &Vault{tokenFile: tokenFile, client: sync.OnceValues(newVaultClient)}
}

func newVaultClient() (*api.Client, error) {
	if os.Getenv(api.EnvVaultAddress) == "" {
		return nil, fmt.Errorf("%s is not set; set it in the agent's environment", api.EnvVaultAddress)
	}
	cfg := api.DefaultConfig()
	cfg.Timeout, cfg.MaxRetries = vaultTimeout, 0 // Each caller has its own pace for trying again.
	return api.NewClient(cfg)
}

// signIn returns the client, with the token that is now in the file.
func (v *Vault) signIn() (*api.Client, error) {
	client, err := v.client()
	if err != nil || v.tokenFile == "" {
		return client, err
	}
	token, err := readFile(v.tokenFile)
	if err != nil {
		return nil, fmt.Errorf("--vault-token-file %s: %w", v.tokenFile, err)
	}
	client.SetToken(strings.TrimSpace(string(token)))
	return client, nil
}

// read does what `vault kv get -field` does.
func (v *Vault) read(ctx context.Context, where, field string) ([]byte, error) {
	client, err := v.signIn()
	if err != nil {
		return nil, err
	}
	fields, err := readKV(ctx, client, where)
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok {
		return nil, describeRefusal(refusal)
	} else if err != nil {
		return nil, err
	}
	switch value := fields[field].(type) {
	case nil:
		return nil, fmt.Errorf("it has no field %.64q; add it, or correct the manifest", field)
	case string:
		return []byte(value), nil
	default:
		return json.Marshal(value)
	}
}

var errNotInVault = errors.New("there is no such secret; write it, or correct the manifest")

func readKV(ctx context.Context, client *api.Client, where string) (map[string]any, error) {
	about, err := client.Logical().ReadWithContext(ctx, "sys/internal/ui/mounts/"+where)
	if err != nil {
		return nil, err
	} else if about == nil {
		return nil, fmt.Errorf("the server does not say which engine has that path; check that %s is Vault", api.EnvVaultAddress)
	}
	// Other engines make a new credential for each read, which would rotate for ever.
	if kind := about.Data["type"]; kind != "kv" && kind != "generic" {
		return nil, fmt.Errorf("its engine is %.64q; only KV engines are read", kind)
	}
	mount, _ := about.Data["path"].(string)
	options, _ := about.Data["options"].(map[string]any)
	versioned := options["version"] == "2"
	if versioned {
		where = path.Join(mount, "data", strings.TrimPrefix(where+"/", mount))
	}
	secret, err := client.Logical().ReadWithContext(ctx, where)
	if err != nil {
		return nil, err
	} else if secret == nil {
		return nil, errNotInVault
	}
	fields := secret.Data
	if versioned {
		fields, _ = fields["data"].(map[string]any)
	}
	if fields == nil {
		return nil, errNotInVault
	}
	return fields, nil
}

// describeRefusal fits on one line, and leaves out a proxy's error page.
func describeRefusal(refusal *api.ResponseError) error {
	why := http.StatusText(refusal.StatusCode)
	if !refusal.RawError {
		why = strings.Join(strings.Fields(strings.Join(refusal.Errors, "; ")), " ")
	}
	if refusal.StatusCode == http.StatusForbidden || refusal.StatusCode == http.StatusBadRequest {
		return fmt.Errorf("the reply from Vault is %d: %.200s; check the path, --vault-token-file and the token's policy", refusal.StatusCode, why)
	}
	return fmt.Errorf("the reply from Vault is %d: %.200s", refusal.StatusCode, why)
}
