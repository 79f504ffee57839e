package registry

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
)

const algorithm = "sha256:"

// Digest names an image or a part of one by its content: "sha256:" and 64 hex digits.
type Digest string

// ParseDigest checks that text is a digest.
func ParseDigest(text string) (Digest, error) {
	sum, found := strings.CutPrefix(text, algorithm)
	if !found || len(sum) != 2*sha256.Size || strings.Trim(sum, "0123456789abcdef") != "" {
		return "", fmt.Errorf("%.80q is not a digest; write sha256: and 64 hex digits in lower case", text)
	}
	return Digest(text), nil
}

// DigestOf returns the digest of what was written to a SHA-256 hash.
func DigestOf(h hash.Hash) Digest { return Digest(algorithm + hex.EncodeToString(h.Sum(nil))) }

// Hex returns the digits alone.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), algorithm) }
