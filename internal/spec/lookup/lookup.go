// Package lookup reads the ${{ name }} look-ups in a manifest's text, and puts
// values in their place. A look-up has no logic, and a value is never read again.
package lookup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// Kind is the part of a name that dsfarm defines.
type Kind string

// The kinds that are a whole name.
const (
	NodeName    Kind = "node.name"
	NodeAddress Kind = "node.address"
	NodeArch    Kind = "node.arch"
)

// The kinds that are followed by a dot and a key.
const (
	Label      Kind = "node.labels"
	Config     Kind = "config"
	Artifact   Kind = "artifacts"
	File       Kind = "files"
	Secret     Kind = "secrets"
	SecretFile Kind = "secret_files"
)

var (
	wholeKinds = []Kind{NodeName, NodeAddress, NodeArch}
	keyedKinds = []Kind{Label, Config, Artifact, File, Secret, SecretFile}
)

// MaxBytes is the limit on a text once its values are in.
const MaxBytes = 1 << 20

const (
	opening = "${{"
	closing = "}}"
	// maxNameBytes is far above any real name. It bounds the search for the closing.
	maxNameBytes = 1024
)

// Name is what one look-up asks for.
type Name struct {
	Kind Kind
	Key  string
}

// String returns the name as it is written.
func (n Name) String() string {
	if n.Key == "" {
		return string(n.Kind)
	}
	return string(n.Kind) + "." + n.Key
}

// Template is a text that has been cut at its look-ups.
type Template struct {
	// Names holds the look-ups in order. Each follows the literal of the same index.
	Names    []Name
	literals []string
	// Foreign is set if the text has a ${{ that is some other program's.
	Foreign bool
}

// Parse fails on a look-up that starts with one of dsfarm's words and is malformed.
func Parse(text string) (Template, error) {
	var t Template
	var literal strings.Builder
	for {
		before, after, found := strings.Cut(text, opening)
		literal.WriteString(before)
		if !found {
			t.literals = append(t.literals, literal.String())
			return t, nil
		}
		text = after
		if strings.HasSuffix(before, "$") {
			literal.WriteString("{{")
			continue
		}
		inside, _, closed := strings.Cut(after[:min(len(after), maxNameBytes)], closing)
		if !isOurs(inside) {
			t.Foreign = true
			literal.WriteString(opening)
			continue
		}
		if !closed {
			return Template{}, fmt.Errorf("a look-up has no closing %s; add it, or write $%s for the text itself", closing, opening)
		}
		name, err := parseName(strings.TrimSpace(inside))
		if err != nil {
			return Template{}, err
		}
		t.Names, t.literals = append(t.Names, name), append(t.literals, literal.String())
		literal.Reset()
		text = after[len(inside)+len(closing):]
	}
}

func isWordRune(r rune) bool {
	return r == '_' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func isOurs(inside string) bool {
	word := strings.TrimSpace(inside)
	if end := strings.IndexFunc(word, func(r rune) bool { return !isWordRune(r) }); end >= 0 {
		word = word[:end]
	}
	return word == "node" || slices.Contains(keyedKinds, Kind(word))
}

func parseName(name string) (Name, error) {
	if strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) && r != '.' && r != '/' }) {
		return Name{}, fmt.Errorf("the look-up that starts %s is more than a name; write one name, with no filter or default", document.QuoteName(name))
	}
	if slices.Contains(wholeKinds, Kind(name)) {
		return Name{Kind: Kind(name)}, nil
	}
	for _, kind := range keyedKinds {
		if key, ok := strings.CutPrefix(name, string(kind)+"."); ok && key != "" {
			return Name{Kind: kind, Key: key}, nil
		}
	}
	return Name{}, fmt.Errorf("%s cannot be looked up; write node.name, node.address, node.arch, node.labels.KEY, config.PATH, "+
		"artifacts.NAME, files.NAME, secrets.NAME or secret_files.NAME", document.QuoteName(name))
}

// Is reports whether the template stands for exactly this text, on every node.
func (t Template) Is(text string) bool { return len(t.Names) == 0 && t.literals[0] == text }

// Expand returns the text with each look-up replaced by its value.
func (t Template) Expand(value func(Name) (string, error)) (string, error) {
	var text strings.Builder
	text.WriteString(t.literals[0])
	for i, name := range t.Names {
		v, err := value(name)
		if err != nil {
			return "", err
		}
		if text.Len()+len(v)+len(t.literals[i+1]) > MaxBytes {
			return "", fmt.Errorf("with its values in, the text is over the limit of %d MiB; move it into an artifact", MaxBytes>>20)
		}
		text.WriteString(v)
		text.WriteString(t.literals[i+1])
	}
	return text.String(), nil
}
