//go:build gpg

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// release is the key that the manual makes.
const release = "release@example.com"

// signer is someone with gpg and a folder of their own, who follows the manual.
type signer struct {
	*fleet
	dir, home string
	// making and signing are the manual's shell blocks.
	making, signing string
}

func (f *fleet) newSigner() *signer {
	home, err := os.MkdirTemp("", "gpg") // A test's own folder is too long a path for gpg's socket.
	f.must(err)
	s := &signer{fleet: f, dir: f.t.TempDir(), home: home}
	f.t.Cleanup(func() {
		s.sh("gpgconf --kill gpg-agent")
		f.must(os.RemoveAll(home))
	})
	f.must(os.WriteFile(filepath.Join(home, "gpg.conf"), []byte("batch\npinentry-mode loopback\npassphrase \"\"\n"), 0o600))
	blocks := readPage(f.t, "../docs/signatures.md").blocks("sh")
	s.making, s.signing = blocks[0], blocks[1]
	return s
}

func (s *signer) sh(script string) string {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = s.dir
	cmd.Env = append(s.Env(), "GNUPGHOME="+s.home, "DSFARM_PREFIX=", "PATH="+filepath.Dir(testrig.Binary(s.t))+":"+os.Getenv("PATH"))
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", script, err, output, &complaints)
	}
	return string(output)
}

func (s *signer) write(name, text string) {
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *signer) sign(key, manifest string, flags ...string) string {
	s.t.Helper()
	s.write("manifest.yaml", manifest+"\n")
	return s.sh(fmt.Sprintf("gpg --clearsign --local-user %s %s < manifest.yaml", key, strings.Join(flags, " ")))
}

// ship signs and applies the set logship, and returns what apply prints.
func (s *signer) ship(key, manifest string) string {
	s.t.Helper()
	s.write("head.yaml", "node_selector: role=web\nrollout: {min_ready: 100ms, max_unavailable: 1}\n")
	s.write("manifest.yaml", manifest+"\n")
	return s.sh(strings.ReplaceAll(s.signing, release, key))
}

func (s *signer) keyring() string { return filepath.Join(s.dir, "keyring.gpg") }

func (s *signer) fingerprint(key string) string {
	return strings.TrimSpace(s.sh("gpg --with-colons --list-keys " + key + " | awk -F: '$1 == \"fpr\" { print $10; exit }'"))
}

func (n *node) waitRefusal(pod, says string) {
	n.f.t.Helper()
	n.f.waitValue("dsfarm/health/"+n.name+"/"+pod, says)
	n.f.waitValue("dsfarm/health/"+n.name+"/"+pod, `"Status":"critical"`)
}

func TestGPGSignedManifestsRollOutAndSigningAgainRestartsNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	s, d, set := f.newSigner(), f.newDaemon("logship"), ds("logship")
	s.sh(s.making + `
		gpg --quick-generate-key rsa@example.com rsa2048 sign
		gpg --quick-generate-key stranger@example.com ed25519 sign
		gpg --export --armor rsa@example.com release@example.com > keyring.asc`)
	f.startFarm()
	binary := f.startNode("web1", "--label", "role=web,az=a", "--keyring", s.keyring())
	armoured := f.startNode("web2", "--label", "role=web,az=b", "--keyring", filepath.Join(s.dir, "keyring.asc"))
	version := func(n int) string {
		return d.manifest(fmt.Sprintf("config: {v: %d}", n), `files: {zone: "${{ node.labels.az }}"}`)
	}
	wantStarts := func(starts int) {
		t.Helper()
		for _, n := range []*node{binary, armoured} {
			d.waitOne(n, starts)
		}
		f.waitState(set, status.Converged)
	}
	s.ship(release, version(1))
	wantStarts(1)
	f.expect(0, "required, by one of "+s.fingerprint(release), "describe node/web1")

	s.ship("stranger@example.com", version(2))
	binary.waitRefusal("logship", "not a signing key in the node's keyring")
	f.waitReason(set, status.Unhealthy, 1)
	d.waitOne(binary, 1)
	d.waitOne(armoured, 1)

	// The first node gets the new text, and refuses that too until it has the key.
	s.ship("rsa@example.com", version(2))
	binary.waitRefusal("logship", s.fingerprint("rsa@example.com")[24:])
	s.sh("gpg --export rsa@example.com >> keyring.gpg")
	wantStarts(2)

	if output := s.ship(release, version(2)); !strings.Contains(output, "sign again") {
		t.Errorf("apply does not tell of the new signature:\n%s", output)
	}
	for _, n := range []*node{binary, armoured} {
		f.waitValue("reality/"+n.name+"/logship", s.sh("cat manifest.yaml.asc"))
		n.catchUp()
	}
	wantStarts(2)

	f.expect(0, "", "rollout undo ds/logship")
	wantStarts(3)
}

func TestGPGRefusalsLeaveTheOldPodRunning(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	s, d := f.newSigner(), f.newDaemon("app")
	s.sh(`gpg --quick-generate-key rsa@example.com rsa2048 sign
		gpg --quick-generate-key stranger@example.com ed25519 sign
		gpg --quick-generate-key sub@example.com ed25519 cert
		gpg --quick-generate-key lost@example.com ed25519 sign`)
	next := d.manifest("config: {v: next}")
	good, lost := s.sign("rsa@example.com", next), s.sign("lost@example.com", next)
	s.sh(fmt.Sprintf(`gpg --quick-add-key %s ed25519 sign
		sed 's/^:-/-/' "$GNUPGHOME/openpgp-revocs.d/%s.rev" | gpg --import
		gpg --export rsa@example.com sub@example.com lost@example.com > keyring.gpg
		gpg --export-secret-keys rsa@example.com > secret.gpg`, s.fingerprint("sub@example.com"), s.fingerprint("lost@example.com")))
	f.expect(1, "holds a private key", "agent --node web1 --root "+t.TempDir()+" --keyring "+filepath.Join(s.dir, "secret.gpg"))
	f.expect(2, "--keyring is empty", "agent --node web1 --root "+t.TempDir()+" --keyring=")

	n := f.startNode("web1", "--keyring", s.keyring())
	f.Put("intent/web1/app", s.sign("sub@example.com", d.manifest()))
	n.waitPassing("app")
	for _, bad := range []struct{ intent, says string }{
		{next, "is not signed"},
		{"run_as: root\n" + good, "text outside"},
		{strings.Replace(good, "v: next", "v: other", 1), "does not match its signature"},
		{good + "run_as: root\n", "text outside"},
		{s.sign("stranger@example.com", next), "not a signing key"},
		{s.sign("rsa@example.com", next, "--digest-algo SHA1"), "SHA-1"},
		{lost, "revoked"},
		{s.sign("rsa@example.com", d.manifest("artifacts: {dist: {url: 'file:///absent.tgz'}}")), "artifacts.dist has no digest"},
	} {
		f.Put("intent/web1/app", bad.intent)
		n.waitRefusal("app", bad.says)
		d.waitOne(n, 1)
	}
	f.Put("intent/web1/other", good)
	n.waitWarning("the manifest's id is app")
	f.Put("intent/web1/app", good)
	d.waitOne(n, 2)
}

func TestGPGKeysThatExpireOrGoStopNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	s, d, unsigned := f.newSigner(), f.newDaemon("logship"), f.newDaemon("unsigned")
	s.sh(s.making)
	f.startFarm()
	n := f.startNode("web1", "--label", "role=web")
	f.apply(ds("unsigned"), quickSpec("role=web", unsigned.manifest()))
	n.waitPassing("unsigned")
	f.expect(0, "not checked", "describe node/web1")

	n.end(syscall.SIGTERM)
	n.args = append(n.args, "--keyring", s.keyring())
	n.start()
	n.waitWarning("pod unsigned may run only what it already has")
	unsigned.wantUndisturbed(n)

	const secret = "secrets: {key: {consul: secrets/key, refresh: 1s}}"
	f.Put("secrets/key", "the first value")
	s.ship(release, d.manifest(secret))
	f.waitState(ds("logship"), status.Converged)
	late := s.sign(release, f.newDaemon("late").manifest())

	s.sh("gpg --quick-set-expire " + s.fingerprint(release) + " seconds=1; gpg --export " + release + " > keyring.gpg")
	testrig.Eventually(t, "the key to expire", func() bool {
		n.catchUp()
		return strings.Contains(strings.Join(n.record().Warnings, " "), "which has expired")
	})
	f.Put("intent/web1/late", late)
	n.waitRefusal("late", "which has expired")
	d.wantUndisturbed(n)

	f.must(syscall.Kill(d.waitOne(n, 1), syscall.SIGKILL))
	d.waitOne(n, 2)
	f.Put("secrets/key", "the second value")
	d.waitOne(n, 3)
	f.waitState(ds("logship"), status.Converged)

	n.end(syscall.SIGKILL)
	n.stopPods()
	f.must(os.Remove(s.keyring()))
	n.start()
	d.waitOne(n, 4)
	unsigned.waitOne(n, 2)
	n.waitWarning("every new manifest is refused")
	f.expect(0, "the keyring cannot be used", "describe node/web1")
}
