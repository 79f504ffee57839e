package keyring

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const plain = `id: app
ports:
- 80
files:
  run.sh: |
    echo ${{ config.greeting }}
config: {greeting: hello}
`

func sign(t *testing.T, text string, keys ...*openpgp.Entity) string {
	t.Helper()
	var private []*packet.PrivateKey
	for _, key := range keys {
		private = append(private, key.PrivateKey)
	}
	var out strings.Builder
	w, err := clearsign.EncodeMulti(&out, private, ed25519())
	must(t, err)
	_, err = io.WriteString(w, strings.TrimSuffix(text, "\n"))
	must(t, err)
	must(t, w.Close())
	return out.String() + "\n"
}

func parse(t *testing.T, text string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse([]byte(text))
	must(t, err)
	return m
}

func trusting(t *testing.T, keys ...*openpgp.Entity) Keyring {
	t.Helper()
	k, err := Parse([]byte(export(t, keys...)))
	must(t, err)
	return k
}

func TestOnlyTheVerifiedTextIsParsed(t *testing.T) {
	key, stranger, revoked := newKey(t, ed25519()), newKey(t, ed25519()), newKey(t, ed25519())
	must(t, revoked.RevokeKey(packet.KeyRetired, "", ed25519()))
	k, signed := trusting(t, revoked, key), sign(t, plain, key)
	for name, text := range map[string]string{
		"as signed":                    signed,
		"saved for DOS":                "\uFEFF" + strings.ReplaceAll(signed, "\n", "\r\n"),
		"between blank lines":          "\n" + signed + "\n\n",
		"with blanks that say nothing": strings.Replace(signed, "id: app", "id: app  ", 1),
		"among other signatures":       sign(t, plain, stranger, revoked, key),
	} {
		if m, err := k.Verify(parse(t, text), epoch); err != nil || m.Text != plain {
			t.Errorf("%s: got %+v, with the error %v", name, m, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	brief, short := ed25519(), ed25519()
	brief.KeyLifetimeSecs, short.Algorithm, short.RSABits = 60, packet.PubKeyAlgoRSA, 1024
	key, expired, revoked, weak := newKey(t, ed25519()), newKey(t, brief), newKey(t, ed25519()), newKey(t, short)
	must(t, revoked.RevokeKey(packet.KeyCompromised, "", ed25519()))
	k, signed := trusting(t, key, expired, revoked, weak), sign(t, plain, key)
	message, _, _ := strings.Cut(signed, "-----BEGIN PGP SIGNATURE")
	for name, bad := range map[string]struct{ text, says string }{
		"unsigned":             {plain, "not signed"},
		"altered":              {strings.Replace(signed, "hello", "goodbye", 1), "does not match its signature"},
		"under another id":     {strings.Replace(signed, "id: app", "id: other", 1), "does not match its signature"},
		"a stranger's":         {sign(t, plain, newKey(t, ed25519())), "not a signing key in the node's keyring"},
		"text before":          {"run_as: root\n" + signed, "text outside"},
		"text after":           {signed + "run_as: root\n", "text outside"},
		"two messages":         {signed + signed, "text outside"},
		"a header":             {strings.Replace(signed, "Hash:", "Comment: x\nHash:", 1), "damaged"},
		"no signature":         {message + "-----BEGIN PGP SIGNATURE-----\n\nAAAA\n-----END PGP SIGNATURE-----\n", "damaged"},
		"blanks in a file":     {strings.Replace(signed, "}}\n", "}} \n", 1), "blanks that end a line"},
		"an expired key":       {sign(t, plain, expired), "has expired; extend"},
		"a revoked key":        {sign(t, plain, revoked), "revoked"},
		"a short key":          {sign(t, plain, weak), "fewer than 2048 bits"},
		"too many signatures":  {sign(t, plain, slices.Repeat([]*openpgp.Entity{key}, 9)...), "the limit of 8"},
		"an unpinned artifact": {sign(t, plain+"artifacts: {dist: {url: 'file:///a.tgz'}}", key), "artifacts.dist"},
		"an unpinned hoist":    {sign(t, plain+"launchables: {a: {launchable_type: hoist, location: 'file:///a.tgz'}}", key), "launchables.a.location"},
		"an unpinned image":    {sign(t, plain+"launchables: {a: {launchable_type: oci, image: 'registry.example/a:1'}}", key), "launchables.a.image"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := k.Verify(parse(t, bad.text), epoch.Add(time.Hour))
			wantError(t, err, bad.says)
		})
	}
	_, err := k.Verify(parse(t, signed), epoch.Add(-time.Minute))
	wantError(t, err, "check the clocks")
	_, err = k.Verify(parse(t, sign(t, plain+"artifacts: {dist: {url: 'file:///a.tgz', sha256: "+strings.Repeat("ab", 32)+"}}", key)), epoch)
	must(t, err)
}

func TestALabelThatIsLookedUpMustBeOnePlainWord(t *testing.T) {
	key := newKey(t, ed25519())
	k, signed := trusting(t, key), sign(t, strings.Replace(plain, "config.greeting", "node.labels.az", 1), key)
	for value, accepted := range map[string]bool{"us-east-1.a_B": true, "": true, "a b": false, "a;b": false, "a\nb": false, "..": false, "a/b": false, "-v": false} {
		intent := parse(t, manifest.Values{Labels: map[string]string{"az": value}, Turn: "t"}.Before(signed))
		m, err := k.Verify(intent, epoch)
		if !accepted {
			wantError(t, err, "the label az")
		} else if err != nil || m.Revision != intent.Revision || m.Values.Labels["az"] != value {
			t.Errorf("%q: got %+v, with the error %v", value, m, err)
		}
	}
}
