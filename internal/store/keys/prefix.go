package keys

import (
	"fmt"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxPrefixLength keeps the prefix within what kv.Batch allows for it.
const maxPrefixLength = 200

// Prefix is the folder that holds every key: empty, or ending in a slash.
type Prefix string

// ParsePrefix reads the value of --prefix, with or without slashes around it.
func ParsePrefix(text string) (Prefix, error) {
	text = strings.Trim(text, "/")
	if text == "" {
		return "", nil
	}
	if len(text) > maxPrefixLength {
		return "", fmt.Errorf("--prefix is %d bytes long; the limit is %d", len(text), maxPrefixLength)
	}
	for segment := range strings.SplitSeq(text, "/") {
		if err := types.CheckName(segment); err != nil {
			return "", fmt.Errorf("--prefix %q: %w", text, err)
		}
	}
	return Prefix(text + "/"), nil
}

// Full returns key as Consul knows it.
func (p Prefix) Full(key string) string { return string(p) + key }

// Arg returns key as it is typed in a consul command. A key with unusual
// characters is quoted, so that pasting the command runs nothing else.
func (p Prefix) Arg(key string) string {
	full := p.Full(key)
	if types.CheckName(strings.ReplaceAll(full, "/", "_")) == nil {
		return full
	}
	return words.Quote(full)
}

// Command returns a dsfarm command that acts under the prefix, to paste as it is.
func (p Prefix) Command(args ...string) string {
	line := "dsfarm"
	if p != "" {
		line += " --prefix=" + strings.TrimSuffix(string(p), "/")
	}
	for _, arg := range args {
		if types.CheckName(strings.NewReplacer("/", "_", "=", "_").Replace(arg)) != nil {
			arg = words.Quote(arg)
		}
		line += " " + arg
	}
	return line
}
