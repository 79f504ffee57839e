package manifest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// Capability is the name of one of Linux's, in capitals and without CAP_.
type Capability string

var allCapabilities = []Capability{
	"AUDIT_CONTROL", "AUDIT_READ", "AUDIT_WRITE", "BLOCK_SUSPEND", "BPF", "CHECKPOINT_RESTORE", "CHOWN", "DAC_OVERRIDE",
	"DAC_READ_SEARCH", "FOWNER", "FSETID", "IPC_LOCK", "IPC_OWNER", "KILL", "LEASE", "LINUX_IMMUTABLE", "MAC_ADMIN",
	"MAC_OVERRIDE", "MKNOD", "NET_ADMIN", "NET_BIND_SERVICE", "NET_BROADCAST", "NET_RAW", "PERFMON", "SETFCAP", "SETGID",
	"SETPCAP", "SETUID", "SYSLOG", "SYS_ADMIN", "SYS_BOOT", "SYS_CHROOT", "SYS_MODULE", "SYS_NICE", "SYS_PACCT",
	"SYS_PTRACE", "SYS_RAWIO", "SYS_RESOURCE", "SYS_TIME", "SYS_TTY_CONFIG", "WAKE_ALARM",
}

// AllCapabilities returns every capability, sorted.
func AllCapabilities() []Capability { return slices.Clone(allCapabilities) }

// ParseCapability reads a capability's name in any case, with or without CAP_.
func ParseCapability(text string) (Capability, bool) {
	name := Capability(strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "CAP_"))
	return name, slices.Contains(allCapabilities, name)
}

func capabilities(node *yaml.Node) ([]Capability, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, document.Mismatch(node, "a list of those to add, such as [NET_ADMIN, SYS_TIME]")
	}
	all, err := document.List(node, func(node *yaml.Node) (Capability, error) {
		name, known := ParseCapability(node.Value)
		if !known {
			return "", document.Errorf(node, "%s is no capability of Linux's; write a name such as SYS_TIME, or privileged: true for all", document.QuoteName(node.Value))
		}
		return name, nil
	})
	slices.Sort(all)
	return slices.Compact(all), err
}

// User is whom a container runs as. Each part is a number, or a name in the image's own files.
type User struct {
	// Name is empty when the manifest gives no user.
	Name string
	// Group is empty for the user's own.
	Group string
}

// String returns USER or USER:GROUP, as an image's config has it.
func (u User) String() string {
	if u.Group == "" {
		return u.Name
	}
	return u.Name + ":" + u.Group
}

var accountName = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,31}$`)

func isAccount(text string) bool {
	_, err := strconv.ParseUint(text, 10, 31)
	return err == nil || accountName.MatchString(text)
}

func user(node *yaml.Node) (User, error) {
	name, group, hasGroup := strings.Cut(strings.TrimSpace(node.Value), ":")
	if !isAccount(name) || hasGroup && !isAccount(group) {
		return User{}, document.Mismatch(node, `USER or USER:GROUP, each a number below 2147483648 or a name of up to 32 characters, such as "65534:65534"`)
	}
	return User{name, group}, nil
}
