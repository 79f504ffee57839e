package cli

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/agent"
	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/agent/keyring"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/agent/pods/ocidriver"
	"github.com/dsfarm/dsfarm/internal/agent/selflabel"
	"github.com/dsfarm/dsfarm/internal/base/heap"
	"github.com/dsfarm/dsfarm/internal/farm/web"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Bounds on --cpus.
const (
	leastCPUs = 0.001
	mostCPUs  = 1_000_000
)

// agentFlags are the flags that need more checking than their type gives.
type agentFlags struct {
	node        string
	labels      []string
	cpus        float64
	listen      string
	keyring     string
	fromConsul  bool
	labelsEvery time.Duration
}

func newAgentCommand() *cobra.Command {
	var (
		logFlags logFlags
		own      agentFlags
	)
	cfg := agent.Config{
		Version: version, Thresholds: host.DefaultThresholds(),
		Pods: pods.Config{LogBytes: pods.DefaultLogBytes, ArtifactBytes: pods.DefaultArtifactBytes},
	}
	cmd := &cobra.Command{
		Use:   "agent --root DIR [--node NAME]",
		Short: "Run a node's pods, and report on the node",
		Long: `Run the pods that Consul names for this node, keep them running, and report their
health and the node's condition.

Pods outlive the agent: stopping, killing or upgrading it restarts none of them.`,
		Example: `  dsfarm agent --node web1 --root /var/lib/dsfarm --label role=web --label az=a
  dsfarm agent --node db1 --root /var/lib/dsfarm --memory 48G --min-free-disk 10%`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := own.fill(cmd, &cfg); err != nil {
				return usageError{err}
			}
			if cfg.Node == "" {
				cfg.Node, err = agent.DefaultNode(cfg.Root)
				if err != nil {
					return err
				}
			}
			cfg.Log, err = logFlags.logger(cmd)
			if err != nil {
				return err
			}
			cfg.Consul, err = consulConfig(cmd)
			if err != nil {
				return err
			}
			if own.listen != "" {
				cfg.Listener, err = web.Listen(cmd.Context(), own.listen)
				if err != nil {
					return err
				}
			}
			go heap.Trim(cmd.Context())
			return agent.Run(cmd.Context(), cfg)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&own.node, "node", "", "this node's name (default: $DSFARM_NODE, else the one in the root, else the host name)")
	flags.StringVar(&cfg.Root, "root", "", "folder for this node's pods and state (required)")
	flags.TextVar(&cfg.Address, "address", netip.Addr{}, "`IP` address that pods look up as node.address (default: the one with the default route)")
	flags.StringArrayVar(&own.labels, "label", nil, "`key=value` to add if the node lacks that key; repeat it, or use commas")
	flags.BoolVar(&own.fromConsul, "labels-from-consul", false, "create the node, and publish its Consul agent's node meta and services as labels")
	flags.DurationVar(&own.labelsEvery, "labels-interval", selflabel.DefaultInterval, "how often --labels-from-consul reads them")
	flags.Float64Var(&own.cpus, "cpus", 0, "cores that pods may claim (default: all)")
	flags.Var((*host.Size)(&cfg.Capacity.MemoryBytes), "memory", "memory that pods may claim, such as 48G (default: all)")
	flags.Var(&cfg.Thresholds.Disk, "min-free-disk", "OutOfDisk below this size or percentage; 0 is never")
	flags.Var(&cfg.Thresholds.Inodes, "min-free-inodes", "InodePressure below this count or percentage; 0 is never")
	flags.DurationVar(&cfg.Thresholds.Quiet, "quiet-period", cfg.Thresholds.Quiet, "how long pressure must be gone before its condition clears")
	flags.BoolVar(&cfg.AcceptCluster, "accept-cluster", false, "stop the pods from an earlier cluster that this one does not name; for one start only")
	flags.DurationVar(&cfg.ForgetAfter, "forget-after", 0, "let the farms delete this node once it has been down so long; 0 is never")
	flags.Var((*host.Size)(&cfg.Pods.LogBytes), "log-size", "size at which a file of a pod's output is rotated")
	flags.Var((*host.Size)(&cfg.Pods.ArtifactBytes), "max-artifact-size", "limit on an artifact or an image, packed or unpacked")
	flags.StringVar(&cfg.Pods.OCIRuntime, "oci-runtime", "", "`program` that runs containers; empty is none (default: runc or else crun, from PATH)")
	flags.Var(&cfg.Pods.Registry.Insecure, "insecure-registry", "registry that may be reached by plain HTTP; repeat it, or use commas")
	flags.DurationVar(&cfg.Pods.Retain, "retain", pods.DefaultRetain, "how long a removed pod's home and logs are kept; 0 deletes them at once")
	flags.StringVar(&cfg.Pods.FallbackUser, "fallback-user", "", "user for a pod with no run_as and no user of its name (default: the agent's)")
	flags.StringVar(&cfg.Pods.Cgroup, "cgroup", "", "delegated cgroup v2 folder for pods (default: the one that systemd delegates)")
	flags.StringVar(&cfg.VaultTokenFile, "vault-token-file", "", "file with the token for secrets in the Vault at $VAULT_ADDR; read at each use")
	flags.StringVar(&own.keyring, "keyring", "", "`file` of PGP public keys; run only manifests that one of them has clearsigned")
	flags.StringVar(&own.listen, "listen", "", "address for the agent's /metrics, /healthz and /readyz (default: none)")
	logFlags.register(cmd)
	return cmd
}

func (f *agentFlags) fill(cmd *cobra.Command, cfg *agent.Config) (err error) {
	if cfg.Root == "" {
		return errors.New("--root is required")
	}
	if cmd.Flags().Changed("node") {
		if f.node == "" {
			return errors.New("--node is empty, and a name is required after it; leave the flag out for the default")
		}
		if err := types.CheckName(f.node); err != nil {
			return fmt.Errorf("--node: %w", err)
		}
	} else if f.node = os.Getenv("DSFARM_NODE"); f.node != "" {
		if err := types.CheckName(f.node); err != nil {
			return fmt.Errorf("DSFARM_NODE: %w", err)
		}
	}
	cfg.Node = types.NodeName(f.node)
	if cfg.Address.IsUnspecified() || cfg.Address.IsMulticast() {
		return fmt.Errorf("--address is %s, which names no one host; give one of this node's addresses, or leave it out", cfg.Address)
	}
	if cfg.Thresholds.Quiet < 0 {
		return errors.New("--quiet-period cannot be negative")
	}
	if cfg.Pods.Retain < 0 {
		return errors.New("--retain cannot be negative; give a time such as 24h, or 0 to delete at once")
	}
	if !cmd.Flags().Changed("oci-runtime") {
		cfg.Pods.OCIRuntime = ocidriver.DefaultRuntime()
	}
	if cmd.Flags().Changed("cpus") {
		if inRange := f.cpus >= leastCPUs && f.cpus <= mostCPUs; !inRange {
			return fmt.Errorf("--cpus is %v; give a number from %v to %d, or leave it out", f.cpus, leastCPUs, mostCPUs)
		}
		cfg.Capacity.MilliCPUs = int64(math.Round(f.cpus * 1000))
	}
	if f.labelsEvery < selflabel.MinInterval || f.labelsEvery > selflabel.MaxInterval {
		return fmt.Errorf("--labels-interval is %s; give a time from %s to %s, or leave it out", f.labelsEvery, selflabel.MinInterval, selflabel.MaxInterval)
	}
	if f.fromConsul {
		cfg.ConsulLabelsEvery = f.labelsEvery
	} else if cmd.Flags().Changed("labels-interval") {
		return errors.New("--labels-interval does nothing alone; add --labels-from-consul, or leave it out")
	}
	if f.keyring != "" {
		cfg.Keyring = keyring.Open(f.keyring)
	} else if cmd.Flags().Changed("keyring") {
		return errors.New("--keyring is empty; name a file of public keys, or leave the flag out to check no signature")
	}
	cfg.Labels, err = parseLabelFlags(f.labels)
	return err
}

func parseLabelFlags(values []string) (labels.Set, error) {
	all := labels.Set{}
	for _, text := range values {
		set, err := labels.ParseSet([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("--label %q: %w", text, err)
		}
		for key, value := range set {
			if earlier, ok := all[key]; ok && earlier != value {
				return nil, fmt.Errorf("--label gives %q two values, %q and %q; keep one", key, earlier, value)
			}
			all[key] = value
		}
	}
	return all, nil
}
