package manifest

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	maxSecrets          = 32
	maxSecretPlaceBytes = 1024
	defaultRefresh      = time.Minute
	minRefresh          = time.Second
)

// SecretSource is where a secret is kept.
type SecretSource string

// The sources.
const (
	FromConsul SecretSource = "consul"
	FromFile   SecretSource = "file"
	FromVault  SecretSource = "vault"
)

// Secret is a value that the agent reads for a pod.
type Secret struct {
	Name   string
	Source SecretSource
	// Path is a whole Consul key, an absolute path, or a path in Vault.
	Path string
	// Field is the part of a Vault secret to take.
	Field string
	// Refresh is how often the agent looks for a new value. Zero is never.
	Refresh time.Duration
}

func secrets(node *yaml.Node) ([]Secret, error) {
	return named(node, maxSecrets, checkPlainName, secret)
}

var errSecretSource = errors.New(`give one place to read it from, and never the value: {consul: KEY}, {file: /PATH} or {vault: "PATH#FIELD"}`)

func secret(name string, node *yaml.Node) (Secret, error) {
	s := Secret{Name: name, Refresh: defaultRefresh}
	if node.Kind != yaml.MappingNode {
		return s, errSecretSource
	}
	from := func(source SecretSource) func(*yaml.Node) error {
		return func(node *yaml.Node) error { return s.readPlace(source, node) }
	}
	table := document.Table{
		"consul": from(FromConsul), "file": from(FromFile), "vault": from(FromVault),
		"refresh": document.Into(&s.Refresh, document.Duration),
	}
	switch err := document.Fields(node, table); {
	case err != nil:
		return s, err
	case s.Source == "":
		return s, errSecretSource
	case s.Refresh > 0 && s.Refresh < minRefresh:
		return s, fmt.Errorf("refresh is under the limit of %s; write more, or 0 for never", minRefresh)
	}
	return s, nil
}

func (s *Secret) readPlace(source SecretSource, node *yaml.Node) (err error) {
	if s.Source != "" {
		return errSecretSource
	}
	s.Source = source
	if s.Path, err = document.String(node); err != nil {
		return err
	}
	if len(s.Path) > maxSecretPlaceBytes {
		return fmt.Errorf("it is over the limit of %d bytes; give where the secret is, and not its value", maxSecretPlaceBytes)
	}
	if source == FromVault {
		if s.Path, s.Field, _ = strings.Cut(s.Path, "#"); s.Field == "" {
			return document.Mismatch(node, `a path and a field, such as "kv/edge#key"`)
		}
	}
	if source != FromFile {
		s.Path = strings.TrimPrefix(s.Path, "/")
	}
	switch {
	case strings.Contains(s.Path, "${{"):
		return errors.New("a secret's place takes no look-up; use overrides to give some nodes another")
	case source == FromFile && !path.IsAbs(s.Path):
		return document.Mismatch(node, "an absolute path, such as /etc/edge/key")
	case source != FromFile && path.Clean("/"+s.Path) != "/"+s.Path || s.Path == "":
		return document.Mismatch(node, "a path with no empty, '.' or '..' part, such as secrets/edge/key")
	}
	return nil
}
