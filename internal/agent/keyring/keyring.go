// Package keyring decides whether a manifest was signed by someone whom the node trusts.
package keyring

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	maxKeys     = 64
	armourStart = "-----BEGIN PGP "
)

var (
	errNoKey      = errors.New("it holds no public key; write it with gpg --export")
	errPrivateKey = errors.New("it holds a private key, which no node should have; write it with gpg --export")
)

// Keyring is some PGP public keys.
type Keyring struct{ keys openpgp.EntityList }

// Parse reads what gpg --export writes, with or without --armor, or several such files joined.
func Parse(data []byte) (Keyring, error) {
	keys, err := readKeys(data)
	switch {
	case err != nil:
		return Keyring{}, fmt.Errorf("it is not a file of public keys (%w); write it with gpg --export", err)
	case len(keys) == 0:
		return Keyring{}, errNoKey
	case len(keys) > maxKeys:
		return Keyring{}, fmt.Errorf("it holds %d keys, and the limit is %d; export only those that sign manifests", len(keys), maxKeys)
	case slices.ContainsFunc(keys, isPrivate):
		return Keyring{}, errPrivateKey
	}
	k := Keyring{keys}
	// An older copy of a key would hide that it has been revoked.
	names := k.Fingerprints()
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return Keyring{}, fmt.Errorf("it holds the key %s twice; write it afresh with one gpg --export", name)
		}
	}
	return k, nil
}

func readKeys(data []byte) (all openpgp.EntityList, err error) {
	text, err := document.Text(data)
	if err != nil {
		return openpgp.ReadKeyRing(bytes.NewReader(data))
	}
	for _, block := range strings.Split(text, armourStart)[1:] {
		keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(armourStart + block))
		if err != nil {
			return nil, err
		}
		all = append(all, keys...)
	}
	return all, nil
}

func isPrivate(key *openpgp.Entity) bool {
	return key.PrivateKey != nil || slices.ContainsFunc(key.Subkeys, func(sub openpgp.Subkey) bool { return sub.PrivateKey != nil })
}

// Fingerprints names the primary keys as gpg does, in the file's order.
func (k Keyring) Fingerprints() (all []string) {
	for _, key := range k.keys {
		all = append(all, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
	}
	return all
}
