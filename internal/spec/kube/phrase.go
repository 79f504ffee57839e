package kube

import (
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
)

// A phrase is a text in which some pieces are look-ups. The rest stays text, whatever it holds.
type phrase []piece

type piece struct {
	literal string
	// name is zero for a literal.
	name lookup.Name
}

func literal(text string) phrase { return phrase{{literal: text}} }

func lookUp(kind lookup.Kind, key string) phrase {
	return phrase{{name: lookup.Name{Kind: kind, Key: key}}}
}

func (p phrase) size() (bytes int) {
	for _, piece := range p {
		bytes += len(piece.literal) + len(piece.name.Key) + 1
	}
	return bytes
}

func (p phrase) holdsSecret() bool {
	for _, piece := range p {
		if piece.name.Kind == lookup.Secret {
			return true
		}
	}
	return false
}

// dollar is the key in config of a $ that comes just before a look-up, where it would make that a literal.
const dollar = "dollar"

// spell returns a phrase as a manifest writes it.
func (c *converter) spell(p phrase) scalar {
	var out, pending strings.Builder
	flush := func() string {
		defer pending.Reset()
		return strings.ReplaceAll(pending.String(), "${{", "$${{")
	}
	for _, piece := range p {
		if pending.WriteString(piece.literal); piece.name.Kind == "" {
			continue
		}
		text := flush()
		before := strings.TrimRight(text, "$")
		if before != text {
			c.out.Manifest.Config[dollar] = "$"
		}
		out.WriteString(before + strings.Repeat("${{ config."+dollar+" }}", len(text)-len(before)) + "${{ " + piece.name.String() + " }}")
	}
	return scalar(out.String() + flush())
}

// expand reads a field's text as the kubelet does: $(NAME) is a variable's value, and $$ is one $.
// A reference to no variable stays as typed. So does one to a secret, unless those are allowed.
func (c *converter) expand(f field, env environment, secretsAllowed bool) (out phrase) {
	rest := f.text()
	// unclosed is the length of the end of the text, in which no reference can close.
	unclosed := len(rest) - strings.LastIndexByte(rest, ')') - 1
	for rest != "" && c.ledger.err == nil {
		before, after, found := strings.Cut(rest, "$")
		next := literal("$")
		switch {
		case !found:
			next = nil
		case strings.HasPrefix(after, "$"):
			after = after[1:]
		case strings.HasPrefix(after, "(") && len(after) > unclosed:
			var name string
			name, after, _ = strings.Cut(after[1:], ")")
			next = c.reference(f, name, env, secretsAllowed)
		}
		c.spend(f, len(before)+next.size())
		out, rest = append(append(out, piece{literal: before}), next...), after
	}
	return out
}

func (c *converter) reference(f field, name string, env environment, secretsAllowed bool) phrase {
	value, known := env[name]
	switch {
	case !known:
	case value.holdsSecret() && !secretsAllowed:
		c.remark(ToDo, f, "$(%s) stays as typed, since it is a secret and every user of the node could see it; have the program read its environment or a file", shown(name))
	default:
		return value
	}
	return literal("$(" + name + ")")
}
