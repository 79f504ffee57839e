// Package agent joins one node to the fleet. It holds the node's liveness lock,
// hands the node's intents to a pods.Runner, and reports what really runs.
//
// One goroutine does all the deciding, in duties that each read Consul afresh.
// Watches and timers only say that a duty is due.
package agent

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/agent/keyring"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/internal/agent/selflabel"
	"github.com/dsfarm/dsfarm/internal/agent/services"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Config describes one node's agent.
type Config struct {
	Node types.NodeName
	// Root is the folder for the node's pods and the agent's state.
	Root   string
	Consul consul.Config
	// VaultTokenFile, unless empty, holds the token for secrets in Vault.
	VaultTokenFile string
	// Keyring, unless nil, holds the keys of which one must have signed each new manifest.
	Keyring *keyring.File
	// Address, unless zero, takes the place of the host's main address.
	Address netip.Addr
	// Labels are added to the node's, where it lacks their keys.
	Labels labels.Set
	// ConsulLabelsEvery, unless zero, is how often the Consul agent's node meta and
	// services are read, to be published as labels. The agent then creates its node.
	ConsulLabelsEvery time.Duration
	// Capacity overrides what is detected, in the parts that are not zero.
	Capacity   nodeinfo.Capacity
	Thresholds host.Thresholds
	// Pods says how pods run. The agent sets its Root, Node, Address, Log, Changed, AwaitOffers, Verify, Secrets and ShortOfDisk.
	Pods pods.Config
	// AcceptCluster lets the cluster that the agent first finds stop pods that
	// came from another.
	AcceptCluster bool
	// ForgetAfter, unless zero, lets the farms delete the node once it has been down so long.
	ForgetAfter time.Duration
	// Listener, unless nil, is where the agent serves its metrics and probes.
	Listener net.Listener
	Version  string
	Log      logrus.FieldLogger
}

func (cfg Config) address() netip.Addr {
	if cfg.Address.IsValid() {
		return cfg.Address
	}
	return host.MainAddress()
}

type agent struct {
	cfg      Config
	log      logrus.FieldLogger
	client   *consul.Client
	runner   Runner
	services *services.Registrar
	machine  *machine
	faults   *faults
	// consulLabels knows nothing without ConsulLabelsEvery.
	consulLabels *selflabel.Reader
	// background holds every goroutine but the one that does the duties.
	background sync.WaitGroup
	// sessionDenied is set once renewals have stopped because Consul knew no such session.
	// The lock has the last word: a server that is replaying its log denies live ones.
	sessionDenied atomic.Bool
	// renewed rings after each attempt to renew the session.
	renewed pace.Bell

	bell                                      pace.Bell
	locking, labelling, following, publishing *duty
	heeding, comparingLabels, auditing        *duty
	watches                                   watches

	// The rest belongs to the goroutine that does the duties.
	state     *stateFile
	trails    *trails
	ledger    *ledgerFile
	unwatched unwatched
	// untold are events that have yet to be stored.
	untold []events.Event
	// replying is set unless the node is known to have no reply in Consul.
	replying bool
	// steadyTimer asks for the report that is due when a pod's min_ready ends.
	steadyTimer *time.Timer
	// stopRenewing is nil until the agent has a session.
	stopRenewing context.CancelFunc
	awaited      awaitedLock
	// labelsDiffer says that a stored label differs from --label.
	labelsDiffer bool
	// accepted is the cluster that AcceptCluster applies to, once it is known.
	accepted cluster.ID
	// accepting is set until every pod has been judged under it once.
	accepting bool
	// lingering is set while some pod runs in spite of its intent, or without one.
	lingering bool
	// newRoot is set until the agent of a root that had no state has read the node's record.
	newRoot bool
	// leaving is set once the agent has been told to stop.
	leaving bool
	// The warnings go into the node's record.
	podWarnings, labelWarnings, orderWarnings []string
}

// Run serves the node until ctx ends or another agent turns out to have its
// name. Either way the pods run on. The session is left to expire, so that an
// agent that is back within a few seconds never shows the node as down.
func Run(ctx context.Context, cfg Config) error { return RunWith(ctx, cfg, pods.Open) }

// RunWith is Run with the Runner that open makes.
func RunWith[R Runner](ctx context.Context, cfg Config, open func(pods.Config) (R, error)) error {
	if err := types.CheckName(cfg.Node); err != nil {
		return fmt.Errorf("node name: %w", err)
	}
	var err error
	cfg.Root, err = filepath.Abs(cfg.Root)
	if err != nil {
		return fmt.Errorf("find the root: %w", err)
	}
	a := &agent{cfg: cfg, log: cfg.Log.WithField("node", cfg.Node), bell: pace.NewBell(), renewed: pace.NewBell(), replying: true}
	a.faults = &faults{log: a.log, last: map[string]faultKind{}}
	a.locking = a.newDuty("hold the node's lock", a.holdLock)
	a.labelling = a.newDuty("add the node's labels", a.addLabels)
	a.comparingLabels = a.newDuty("compare the node's labels", a.compareLabelsAgain)
	a.following = a.newDuty("follow the node's intents", a.followIntents)
	a.publishing = a.newDuty("report on the node", a.publishWithLock)
	a.heeding = a.newDuty("read the node's taints and orders", a.heedOperators)
	a.auditing = a.newDuty("check the node's keys", a.audit)

	a.client, err = consul.New(cfg.Consul)
	if err != nil {
		return err
	}
	defer a.client.Close()
	a.state, err = loadState(cfg.Root, cfg.Node)
	if err != nil {
		return err
	}
	a.newRoot = a.state.saved == nil
	a.trails, err = loadTrails(cfg.Root)
	a.faults.note("read "+a.trails.path, err)
	a.ledger, err = loadLedger(cfg.Root)
	a.faults.note("read "+a.ledger.path, err)
	a.steadyTimer = time.AfterFunc(time.Hour, a.publishing.request)
	defer a.steadyTimer.Stop()
	a.services = services.New(services.Config{
		Client: a.client, Node: cfg.Node, Root: cfg.Root, Log: a.log, Address: cfg.address, Changed: a.publishing.request,
	})
	cfg.Pods.Root, cfg.Pods.Node, cfg.Pods.Log, cfg.Pods.AwaitOffers = cfg.Root, cfg.Node, a.log, a.services.Await
	cfg.Pods.Changed = func() {
		a.publishing.request()
		a.services.Wake()
	}
	cfg.Pods.Address = cfg.address
	cfg.Pods.ShortOfDisk = func() bool { return cfg.Thresholds.CrossedBy(host.ReadDisk(ctx, cfg.Root)) }
	if cfg.Keyring != nil {
		cfg.Pods.Verify = cfg.Keyring.Verify
	}
	cfg.Pods.Secrets.Vault, cfg.Pods.Secrets.Consul = secrets.NewVault(cfg.VaultTokenFile), a.client.WithoutPrefix()
	a.runner, err = open(cfg.Pods)
	if err != nil {
		return err
	}
	if err := a.checkKeyring(); err != nil {
		a.runner.Close()
		return err
	}
	a.runner.Suspend(a.ledger.suspensions())
	return a.run(ctx)
}

func (a *agent) run(ctx context.Context) error {
	defer a.background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.log.WithField("root", a.cfg.Root).WithField("consul", a.client.Address()).Info("starting")
	a.background.Go(func() { a.runner.Run(ctx) })
	a.background.Go(func() { a.services.Run(ctx, a.runner.Pods) })
	if a.cfg.Listener != nil {
		a.background.Go(func() { a.listen(ctx) })
	}
	if err := a.settleState(ctx); err != nil {
		return err
	}
	a.machine = newMachine(ctx, a.cfg, a.state.Conditions)
	a.background.Go(func() { a.machine.run(ctx, a.publishing.request) })
	a.readConsulLabels(ctx)
	a.background.Go(func() { a.watchKeyring(ctx) })
	a.background.Go(func() { a.remind(ctx) })
	a.watches = a.newWatches()
	for _, w := range a.watches.all() {
		a.background.Go(func() { w.run(ctx) })
	}
	if err := a.work(ctx); err != nil {
		return err
	}
	a.sayGoodbye(ctx)
	return nil
}

// saveState only logs a failure: a full disk is when the node most needs its agent.
func (a *agent) saveState() { a.faults.note("save the agent's state", a.state.save()) }
