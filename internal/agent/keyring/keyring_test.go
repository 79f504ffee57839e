package keyring

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// epoch is when the tests' keys and signatures are made.
var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func ed25519() *packet.Config {
	return &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return epoch }}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("the error is %v, want one that says %q", err, says)
	}
}

func newKey(t *testing.T, config *packet.Config) *openpgp.Entity {
	t.Helper()
	key, err := openpgp.NewEntity("release", "", "", config)
	must(t, err)
	return key
}

func export(t *testing.T, keys ...*openpgp.Entity) string {
	t.Helper()
	var out strings.Builder
	for _, key := range keys {
		must(t, key.Serialize(&out))
	}
	return out.String()
}

func armoured(t *testing.T, kind, packets string) string {
	t.Helper()
	var out strings.Builder
	w, err := armor.Encode(&out, kind, nil)
	must(t, err)
	_, err = io.WriteString(w, packets)
	must(t, err)
	must(t, w.Close())
	return out.String() + "\n"
}

func TestAKeyringReadsTheSameInEveryForm(t *testing.T) {
	a, b := newKey(t, ed25519()), newKey(t, ed25519())
	want := []string{fmt.Sprintf("%X", a.PrimaryKey.Fingerprint), fmt.Sprintf("%X", b.PrimaryKey.Fingerprint)}
	public := func(keys ...*openpgp.Entity) string { return armoured(t, openpgp.PublicKeyType, export(t, keys...)) }
	for form, data := range map[string]string{
		"binary":        export(t, a, b),
		"armoured":      public(a, b),
		"joined":        "# one\n" + public(a) + "# the other\n" + public(b),
		"saved for DOS": "\uFEFF" + strings.ReplaceAll(public(a, b), "\n", "\r\n"),
	} {
		if k, err := Parse([]byte(data)); err != nil || !slices.Equal(k.Fingerprints(), want) {
			t.Errorf("%s: the keys are %v, with the error %v", form, k.Fingerprints(), err)
		}
	}
}

func TestBadKeyrings(t *testing.T) {
	key := newKey(t, ed25519())
	var private bytes.Buffer
	must(t, newKey(t, ed25519()).SerializePrivate(&private, nil))
	public := armoured(t, openpgp.PublicKeyType, export(t, key))
	for name, bad := range map[string]struct{ data, says string }{
		"empty":             {"", "no public key"},
		"prose":             {"keys go here\n", "no public key"},
		"a keybox":          {"\x00\x00\x00\x20\x01\x01\x00\x02KBXf", "not a file of public keys"},
		"cut short":         {public[:200], "not a file of public keys"},
		"private":           {export(t, key) + private.String(), "private key"},
		"private, armoured": {public + armoured(t, openpgp.PrivateKeyType, private.String()), "private key"},
		"a key twice":       {public + public, "twice"},
		"too many":          {strings.Repeat(public, 65), "the limit is 64"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(bad.data))
			wantError(t, err, bad.says)
		})
	}
}

func TestAFileTrustsOnlyWhatItNowHolds(t *testing.T) {
	key, path := newKey(t, ed25519()), filepath.Join(t.TempDir(), "keys")
	intent, f := parse(t, sign(t, plain, key)), Open(path)
	want := func(says string) {
		t.Helper()
		if !f.reread() || f.reread() {
			t.Errorf("%q: a change is not reported exactly once", says)
		}
		if _, err := f.Verify(intent); says == "" {
			must(t, err)
		} else {
			wantError(t, err, says)
		}
	}
	must(t, os.WriteFile(path, []byte(export(t, key)), 0o600))
	want("")
	must(t, os.WriteFile(path, []byte(export(t, newKey(t, ed25519()))), 0o600))
	want("not a signing key in the node's keyring")
	must(t, os.Truncate(path, 0))
	want("no public key")
	must(t, os.Truncate(path, 3<<20))
	want("over the limit of 2 MiB")
	must(t, os.Remove(path))
	want(path + " cannot be used: no such file")
	must(t, os.Mkdir(path, 0o700))
	want("not a file")
}
