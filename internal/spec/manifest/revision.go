package manifest

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Any change to what this file hashes restarts every pod in every fleet. It
// therefore judges scalars by its own patterns, and not by a YAML library's.

const revisionDigits = 16

var (
	nullWord = regexp.MustCompile(`^(|~|null|Null|NULL)$`)
	// typedWord is unquoted text that YAML 1.1 or 1.2 takes for a boolean or a number.
	typedWord = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|[-+]?\.inf|\.nan|` +
		`[-+]?(0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+|(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(e[-+]?\d+)?))$`)
)

func revision(root *yaml.Node) types.Revision {
	hash := sha256.New()
	writeCanonical(hash, root)
	return types.Revision(hex.EncodeToString(hash.Sum(nil))[:revisionDigits])
}

// writeCanonical writes each value as a letter, a length and a colon, then its
// content. Numbers and booleans keep their spelling, because a process sees
// it: 1.10 and 1.1 are different values in env.
func writeCanonical(w io.Writer, node *yaml.Node) {
	write := func(kind byte, length int, content string) {
		_, _ = fmt.Fprintf(w, "%c%d:%s", kind, length, content) // A hash never fails a write.
	}
	if tag := writtenTag(node); tag != "" && tag != "!!str" {
		write('t', len(tag), tag)
	}
	switch {
	case node.Kind == yaml.MappingNode:
		var pairs [][2]*yaml.Node
		for key, value := range document.Pairs(node) {
			pairs = append(pairs, [2]*yaml.Node{key, value})
		}
		slices.SortFunc(pairs, func(a, b [2]*yaml.Node) int { return cmp.Compare(a[0].Value, b[0].Value) })
		write('m', len(pairs), "")
		for _, pair := range pairs {
			write('k', len(pair[0].Value), pair[0].Value)
			writeCanonical(w, pair[1])
		}
	case node.Kind == yaml.SequenceNode:
		write('l', len(node.Content), "")
		for _, item := range node.Content {
			writeCanonical(w, item)
		}
	case node.Style == 0 && nullWord.MatchString(node.Value):
		write('n', 0, "")
	case node.Style == 0 && typedWord.MatchString(node.Value):
		write('v', len(node.Value), node.Value)
	default:
		write('s', len(node.Value), node.Value)
	}
}

// writtenTag returns the node's tag if the text spelled one out.
func writtenTag(node *yaml.Node) string {
	if node.Style&yaml.TaggedStyle == 0 {
		return ""
	}
	return node.Tag
}
