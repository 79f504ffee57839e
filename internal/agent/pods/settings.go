package pods

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/internal/base/logging"
	"github.com/dsfarm/dsfarm/internal/registry"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Defaults for Config.
const (
	DefaultLogBytes       = 10 << 20
	DefaultArtifactBytes  = 4 << 30
	DefaultRetain         = 24 * time.Hour
	defaultStartupWindow  = 5 * time.Second
	defaultCommandTimeout = time.Minute
)

// Config configures a Runner. Only Root is required.
type Config struct {
	// Root is the folder that holds all state. It is made if need be.
	Root string
	Node types.NodeName
	Log  logrus.FieldLogger
	// Address returns what node.address stands for now, which may be zero.
	Address func() netip.Addr
	// Changed is called, from any goroutine, when what Pods returns has changed.
	// It must not block.
	Changed func()
	// AwaitOffers is called before a pod is stopped. It returns once the offers that Pods
	// now gives have taken effect, or soon in any case.
	AwaitOffers func(context.Context)

	// Verify returns the manifest to install for one that is wanted, or why it is refused.
	// It keeps the revision. What a pod already has is never refused.
	Verify func(*manifest.Manifest) (*manifest.Manifest, error)

	// Secrets is where pods' secrets are read from.
	Secrets secrets.Sources

	// LogBytes is the size at which a file of output is rotated.
	LogBytes int64
	// ArtifactBytes limits an artifact or an image, both packed and unpacked.
	ArtifactBytes int64
	// OCIRuntime is the name or path of runc or crun. With none, the node runs no containers.
	OCIRuntime string
	// Registry is how images are pulled.
	Registry registry.Client
	// FallbackUser runs the pods that have no run_as and no user named after
	// them. The default is the agent's own.
	FallbackUser string
	// Cgroup is the path of a delegated cgroup v2 folder for pods. The default is
	// the one that systemd delegates to the agent, if any.
	Cgroup string
	// Retain is how long a removed pod's home and logs are kept. Zero deletes them at once.
	Retain time.Duration
	// ShortOfDisk reports whether retained files should go early, to make room.
	ShortOfDisk func() bool
	// StartupWindow is how long a new pod's check may fail before it is critical.
	StartupWindow time.Duration
	// CommandTimeout limits a preflight, and a reload's command.
	CommandTimeout time.Duration
}

// complete fills in the defaults.
func (cfg *Config) complete() error {
	if cfg.LogBytes < 0 || cfg.ArtifactBytes < 0 {
		return fmt.Errorf("the log size (%d) and the artifact size limit (%d) cannot be negative", cfg.LogBytes, cfg.ArtifactBytes)
	}
	cfg.LogBytes = cmp.Or(cfg.LogBytes, DefaultLogBytes)
	cfg.ArtifactBytes = cmp.Or(cfg.ArtifactBytes, DefaultArtifactBytes)
	cfg.StartupWindow = cmp.Or(cfg.StartupWindow, defaultStartupWindow)
	cfg.CommandTimeout = cmp.Or(cfg.CommandTimeout, defaultCommandTimeout)
	if cfg.Log == nil {
		cfg.Log = logging.Discard()
	}
	if cfg.Changed == nil {
		cfg.Changed = func() {}
	}
	if cfg.AwaitOffers == nil {
		cfg.AwaitOffers = func(context.Context) {}
	}
	if cfg.Verify == nil {
		cfg.Verify = func(m *manifest.Manifest) (*manifest.Manifest, error) { return m, nil }
	}
	if cfg.Address == nil {
		cfg.Address = func() netip.Addr { return netip.Addr{} }
	}
	if cfg.ShortOfDisk == nil {
		cfg.ShortOfDisk = func() bool { return false }
	}
	syscall.Umask(umask)
	return nil
}
