package keyring

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

var (
	errUnsigned = errors.New("the manifest is not signed; sign it with gpg --clearsign")
	errDamaged  = errors.New("the manifest's signature is damaged; sign it again with gpg --clearsign")
	errOutside  = errors.New("the manifest has text outside its signed message; remove that text")
	errDiffers  = errors.New("the manifest's meaning rests on text that a signature does not cover, such as blanks that end a line; remove them, and sign it again")
)

// Verify returns the manifest to run for an intent: the one that its verified text alone
// gives, with the farm's values. It has the intent's revision, and so its pod id.
func (k Keyring) Verify(intent *manifest.Manifest, now time.Time) (*manifest.Manifest, error) {
	block, err := signedBlock(intent.Text)
	if err != nil {
		return nil, err
	}
	if err := k.checkSignatures(block, now); err != nil {
		return nil, err
	}
	m, err := manifest.Parse([]byte(intent.Values.Before(string(block.Plaintext) + "\n")))
	if err != nil || m.Revision != intent.Revision || m.ID != intent.ID {
		return nil, errDiffers
	}
	if err := cmp.Or(checkDigests(m), checkLabels(m)); err != nil {
		return nil, err
	}
	return m, nil
}

func signedBlock(intent string) (*clearsign.Block, error) {
	_, own, err := manifest.CutValues([]byte(intent))
	if err != nil {
		return nil, err
	}
	text, err := document.Text(own)
	if err != nil {
		return nil, err
	}
	// Decode passes over whatever comes before the message.
	block, rest := clearsign.Decode([]byte(text))
	switch {
	case block == nil && manifest.IsSigned(text):
		return nil, errDamaged
	case block == nil:
		return nil, errUnsigned
	case !strings.HasPrefix(strings.TrimSpace(text), armourStart+"SIGNED MESSAGE-----\n") || strings.TrimSpace(string(rest)) != "":
		return nil, errOutside
	}
	return block, nil
}

// checkDigests refuses a download that the signature says nothing of.
func checkDigests(m *manifest.Manifest) error {
	if fields := m.Unpinned(); len(fields) > 0 {
		return fmt.Errorf("%s has no digest, so the signature does not cover what is fetched; add its sha256, and sign the manifest again", fields[0])
	}
	return nil
}

// checkLabels keeps the values that nobody has signed to single words, so that none can
// add a command to a script, a line to a file or a step to a path.
func checkLabels(m *manifest.Manifest) error {
	for _, key := range m.Labels {
		if len(validation.IsValidLabelValue(m.Values.Labels[key])) > 0 {
			return fmt.Errorf("the manifest looks up the label %s, whose value is not signed and is no plain word; "+
				"give it up to 63 letters and digits, with only - _ or . between them", key)
		}
	}
	return nil
}
