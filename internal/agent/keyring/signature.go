package keyring

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

const (
	maxSignatures = 8
	// leastKeyBits is for RSA and DSA.
	leastKeyBits = 2048
)

var strongHashes = []crypto.Hash{crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA3_256, crypto.SHA3_512}

// checkSignatures needs one good signature. Of several bad ones, it reports one whose key is known.
func (k Keyring) checkSignatures(block *clearsign.Block, now time.Time) error {
	signatures, err := readSignatures(block.ArmoredSignature.Body)
	if err != nil {
		return err
	}
	refusal := fmt.Errorf("the manifest is signed by the key %016X, which is not a signing key in the node's keyring; sign it with one that is, or add that key", *signatures[0].IssuerKeyId)
	for _, signature := range signatures {
		if keys := k.keys.KeysByIdUsage(*signature.IssuerKeyId, packet.KeyFlagSign); len(keys) > 0 {
			if refusal = checkSignature(block.Bytes, signature, keys[0], now); refusal == nil {
				break
			}
		}
	}
	return refusal
}

func readSignatures(body io.Reader) (all []*packet.Signature, err error) {
	for packets := packet.NewReader(body); ; {
		next, err := packets.Next()
		signature, _ := next.(*packet.Signature)
		switch {
		case errors.Is(err, io.EOF) && len(all) > 0:
			return all, nil
		case err != nil || signature == nil || signature.IssuerKeyId == nil:
			return nil, errDamaged
		case len(all) == maxSignatures:
			return nil, fmt.Errorf("the manifest has more signatures than the limit of %d; sign it with fewer keys", maxSignatures)
		}
		all = append(all, signature)
	}
}

func checkSignature(message []byte, signature *packet.Signature, key openpgp.Key, now time.Time) error {
	name := fmt.Sprintf("the key %016X", key.Entity.PrimaryKey.KeyId)
	if !slices.Contains(strongHashes, signature.Hash) {
		return fmt.Errorf("the manifest is signed with %s, which is too weak; sign it again with gpg --digest-algo SHA256", signature.Hash)
	}
	if isShort(key.PublicKey) {
		return fmt.Errorf("the manifest is signed by %s, which has fewer than %d bits; sign it with a longer key", name, leastKeyBits)
	}
	var alone bytes.Buffer
	if err := signature.Serialize(&alone); err != nil {
		return errDamaged
	}
	config := &packet.Config{Time: func() time.Time { return now }}
	switch _, err := openpgp.CheckDetachedSignature(openpgp.EntityList{key.Entity}, bytes.NewReader(message), &alone, config); {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrKeyRevoked):
		return fmt.Errorf("the manifest is signed by %s, which has been revoked; sign it with another key", name)
	case signature.CreationTime.After(now):
		return errors.New("the manifest's signature is dated in the future; check the clocks of the node and of the signer")
	case errors.Is(err, pgperrors.ErrKeyExpired):
		return fmt.Errorf("the manifest is signed by %s, which has expired; extend that key and export it again, or sign with another", name)
	case errors.Is(err, pgperrors.ErrSignatureExpired):
		return errors.New("the manifest's signature has expired; sign it again")
	default:
		return fmt.Errorf("the manifest does not match its signature by %s, as when it is edited afterwards; sign it again", name)
	}
}

func isShort(key *packet.PublicKey) bool {
	bits, _ := key.BitLength() // zero if it has none
	return bits < leastKeyBits && slices.Contains([]packet.PublicKeyAlgorithm{packet.PubKeyAlgoRSA, packet.PubKeyAlgoRSASignOnly, packet.PubKeyAlgoDSA}, key.PubKeyAlgo)
}
