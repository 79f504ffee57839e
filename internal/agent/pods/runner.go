// Package pods runs a node's pods: it installs, starts, supervises, checks and
// stops them. Pods outlive the process that runs this package, and the next one
// adopts them. It knows nothing of Consul.
package pods

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"

	"github.com/dsfarm/dsfarm/internal/agent/cgroup"
	"github.com/dsfarm/dsfarm/internal/agent/podlog"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Status describes one pod.
type Status struct {
	ID      types.PodID
	Cluster cluster.ID
	Wanted  types.Revision
	// Installed is the text of the manifest last launched, or empty.
	Installed string
	// Starting is the revision that will be Installed next, from when the old process
	// is touched until the new one runs or fails to.
	Starting types.Revision
	Health   nodeinfo.HealthStatus
	// HealthRevision is the revision that Health describes.
	HealthRevision types.Revision
	// Restarts counts those of the running revision.
	Restarts int
	Message  string
	PIDs     []int
	Removing bool
	// NoProcess says that a launchable of the running revision has nothing to run,
	// and that the manifest does not say data_only. Message names it.
	NoProcess bool
	// Asks, unless empty, is the turn that the pod waits for to apply changed secrets.
	Asks nodeinfo.Turn
	// Warning, unless empty, is for the node's record. The pod is no less healthy for it.
	Warning string
	// Suspended and Restarted are as in nodeinfo.Health.
	Suspended bool
	Restarted nodeinfo.Mark
	Offer     Offer
}

// Runner runs the pods of one root. It is safe for concurrent use.
type Runner struct {
	cfg         Config
	root        rootDir
	drivers     drivers
	unlock      func()
	logs        *podlog.Keeper
	retention   *retention
	cgroups     *cgroup.Tree
	whyNoLimits string
	workers     sync.WaitGroup

	suspensionsChanged pace.Bell

	// mu guards what follows and every pod's state. It is never held across I/O.
	mu          sync.Mutex
	pods        map[types.PodID]*pod
	suspensions []nodeinfo.Suspension
	// begin starts a pod's goroutine. It is nil outside Run.
	begin func(*pod)
}

// Open locks a root and reads its pods. It starts nothing. The lock is held
// until Run returns, or until Close. It sets the umask of the whole process.
func Open(cfg Config) (*Runner, error) {
	if err := proc.Supported(); err != nil {
		return nil, err
	}
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	root, err := makeRoot(cfg.Root)
	if err != nil {
		return nil, err
	}
	r := &Runner{cfg: cfg, root: root, drivers: newDrivers(cfg, root), pods: map[types.PodID]*pod{}, suspensionsChanged: pace.NewBell()}
	r.retention = &retention{root: root, added: pace.NewBell()}
	r.unlock, err = root.lock()
	if err != nil {
		return nil, err
	}
	if err := r.load(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Runner) load() error {
	if err := r.root.setUp(); err != nil {
		return err
	}
	states, err := r.root.readStates(r.drivers)
	if err != nil {
		return err
	}
	if err := r.root.checkNotCopied(states); err != nil {
		return err
	}
	if err := r.root.setUpSecrets(states); err != nil {
		return err
	}
	r.logs, err = podlog.NewKeeper(r.root.logs(), r.cfg.LogBytes)
	if err != nil {
		return err
	}
	r.cgroups, err = openCgroups(r.cfg.Cgroup)
	if err != nil {
		r.whyNoLimits = err.Error()
	}
	for _, state := range states {
		state.Current.noteMissedExits(r.cgroups)
		p := r.newPod(state)
		if err := p.secrets.Load(); err != nil {
			p.log.WithError(err).Warn("cannot read the agent's copy of the pod's secrets")
		}
		p.resolveStored(state.Current)
		if state.Current != nil {
			p.letIn(state.Current.User)
		}
		p.status = state.status()
		if state.lost {
			p.log.Warn(state.Failure)
		}
	}
	return nil
}

func openCgroups(base string) (*cgroup.Tree, error) {
	if base == "" {
		membership, err := os.ReadFile("/proc/self/cgroup")
		if err != nil {
			return nil, err
		}
		base, err = cgroup.Find(cgroup.Mount, string(membership))
		if err != nil {
			return nil, err
		}
	}
	return cgroup.Open(base)
}

// Close releases the root of a Runner that is not running. It may be repeated.
func (r *Runner) Close() { r.unlock() }

// Run adopts the pods that run, starts those that do not, and supervises them
// all. When ctx ends it releases the root and returns, leaving them running.
// It is called once.
func (r *Runner) Run(ctx context.Context) {
	defer r.Close()
	// The keeper goes last, as closing a stream waits for its output to be copied.
	keeping, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	var keeper sync.WaitGroup
	keeper.Go(func() { r.logs.Run(keeping, r.cfg.Log, r.cgroups.PlaceCopier) })
	r.workers.Go(func() { r.expireRetained(ctx) })
	r.workers.Go(func() { r.endLapsedSuspensions(ctx) })

	r.mu.Lock()
	r.begin = func(p *pod) { r.workers.Go(func() { p.run(ctx) }) }
	for _, p := range r.pods {
		r.begin(p)
	}
	r.mu.Unlock()

	<-ctx.Done()
	r.mu.Lock()
	r.begin = nil
	r.mu.Unlock()
	r.workers.Wait()
	stopKeeping()
	keeper.Wait()
}

// Ensure makes m the pod's wanted manifest. It does not block, and m must not
// change afterwards.
func (r *Runner) Ensure(m *manifest.Manifest, cluster cluster.ID) {
	r.mu.Lock()
	p := r.pods[m.ID]
	if p == nil {
		p = r.newPod(&podState{Wanted: storedManifest{m}})
		if r.begin != nil {
			r.begin(p)
		}
	}
	state := p.state
	if state.Removing || state.Wanted.Revision != m.Revision || state.refused && state.Wanted.Text != m.Text {
		p.changeGoal()
	}
	state.Wanted, state.Cluster, state.Removing, state.lost = storedManifest{m}, cluster, false, false
	if state.Installed.Manifest != nil && state.Installed.Revision == m.Revision {
		state.Installed = state.Wanted
	}
	p.unlockAndPublish()
	p.dirty.Ring()
}

// Remove stops a pod, and keeps its home and logs for Retain. It does not block.
func (r *Runner) Remove(id types.PodID) {
	r.mu.Lock()
	p := r.pods[id]
	if p == nil || p.state.Removing {
		r.mu.Unlock()
		return
	}
	p.changeGoal()
	p.state.Removing = true
	p.unlockAndPublish()
	p.dirty.Ring()
}

// Pods describes every pod, in order of id.
func (r *Runner) Pods() []Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]Status, 0, len(r.pods))
	for _, p := range r.pods {
		status := p.status
		status.PIDs = slices.Clone(status.PIDs)
		all = append(all, status)
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// LimitsEnforced says whether cgroup limits take effect and, if not, why.
func (r *Runner) LimitsEnforced() (enforced bool, why string) {
	return r.cgroups != nil, r.whyNoLimits
}
