package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

const (
	firstSecret  = "good-Xk29fQ7pLm"
	secondSecret = "good-Tz54hWc8Rb"
	secretKey    = "secrets/edge/key"
)

// edgeManifest is a pod that dies of a bad secret and prints it, with the one before. It
// passes its check only once the test has put a file named for its secret in its home.
func edgeManifest(place string) string {
	script := `case $KEY in evil*) echo "refused $(cat $0) after $(cat key)"; exit 1; esac; echo $KEY > key; exec sleep 600`
	return fmt.Sprintf(`{id: edge, secrets: {key: {%s, refresh: 1s}}, status: {command: [sh, -c, 'test -e pass-$(cat key)']}, `+
		`launchables: {main: {launchable_type: exec, env: {KEY: "${{ secrets.key }}"}, command: [sh, -c, %q, "${{ secret_files.key }}"]}}}`, place, script)
}

func (n *node) edgeFile(name string) string { return filepath.Join(n.root, "pods", "edge", name) }

func (n *node) hasSecret(value string) bool {
	text, _ := os.ReadFile(n.edgeFile("key")) // There is none before the first start.
	return string(text) == value+"\n"
}

func (n *node) waitSecret(value string) {
	n.f.t.Helper()
	testrig.Eventually(n.f.t, n.name+" to start with "+value, func() bool { return n.hasSecret(value) })
}

func (n *node) passWith(value string) {
	n.f.t.Helper()
	n.waitSecret(value)
	n.f.must(os.WriteFile(n.edgeFile("pass-"+value), nil, 0o644))
}

func (n *node) edgeHealth() (health nodeinfo.Health) {
	value, _ := n.f.Get("dsfarm/health/" + n.name + "/edge")
	_ = json.Unmarshal([]byte(value), &health) // No report reads as an empty one.
	return health
}

func TestANodeReadsOnlyTheSecretsThatItIsGranted(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	granted := f.newRole("web1", "agent", "agent-secrets")
	web1, web2 := f.startNode("web1", granted.flags()...), f.startNode("web2", f.newRole("web2", "agent").flags()...)
	f.Put(secretKey, firstSecret)
	f.Put("intent/web1/edge", edgeManifest("consul: "+secretKey))
	f.Put("intent/web2/edge", edgeManifest("consul: "+secretKey))
	web1.passWith(firstSecret)
	web1.waitPassing("edge")
	f.waitValue("dsfarm/health/web2/edge", "cannot read the secret key")
	wantText(t, web2.edgeHealth().Message, secretKey, "permission denied")

	before := web1.edgeHealth()
	granted.withhold("secrets/edge/")
	web1.waitWarning("pod edge runs on with the secrets that it has: cannot read the secret key")
	f.Put(secretKey, secondSecret)
	granted.restore()
	f.waitValue("dsfarm/health/web1/edge", `"Asks"`)
	after := web1.edgeHealth()
	after.Asks = ""
	if after != before || strings.Contains(fmt.Sprint(web1.record().Warnings), "secret") {
		t.Errorf("the report went from %+v to %+v, and the warnings are %q", before, after, web1.record().Warnings)
	}
}

func TestASecretsKeyTakesNoPrefix(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.Put(secretKey, firstSecret)
	f.Put("team/"+secretKey, secondSecret)
	f.Put("team/intent/web1/edge", edgeManifest("consul: "+secretKey))
	web1 := f.newNode("web1", "--prefix", "team")
	web1.start()
	web1.waitSecret(firstSecret)
}
