package pods

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/cgroup"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// phase is how far a release has come. An agent that is killed repeats the
// phase that it was in.
type phase string

const (
	activating phase = "activating" // the drivers' Activate, and the post-activate scripts
	enabling   phase = "enabling"   // the first start, and the enable scripts
	reloading  phase = "reloading"  // in place of those two: the swap of the files, the reload and a check
	running    phase = "running"
	disabling  phase = "disabling" // the services' leaving, and the disable scripts
	stopping   phase = "stopping"
)

// release is one revision, prepared to run on this node.
type release struct {
	// Manifest has its look-ups resolved, and so may hold secrets. Only its text is stored.
	Manifest storedManifest `json:"manifest"`
	User     driver.Account `json:"user"`
	// Owner, unless nil, has the pod's files in place of User.
	Owner *driver.Account `json:"owner,omitempty"`
	// Node is nil if the agent that prepared the release knew no look-ups.
	Node *nodeValues `json:"node,omitempty"`
	// Secrets names the values that the release was given. They are in the pod's store.
	Secrets secrets.Edition `json:"secrets,omitempty"`
	// ConfigName, unless empty, stands for the revision in the names of the config files.
	ConfigName string `json:"config_name,omitempty"`
	// Artifacts holds, by name, the folder that each was installed in.
	Artifacts map[string]string `json:"artifacts,omitempty"`
	// Installs holds, by launchable, its driver's name for what it fetched.
	Installs  map[string]string `json:"installs,omitempty"`
	Processes []*process        `json:"processes"`

	Phase phase `json:"phase"`
	// Halted is set if it is stopping only for a suspension or a restart.
	Halted bool `json:"halted,omitempty"`
	// ReloadedFrom is the revision whose processes this one took over, if any.
	ReloadedFrom types.Revision `json:"reloaded_from,omitempty"`
	// Undisturbed says that those processes have nothing to read again.
	Undisturbed bool        `json:"undisturbed,omitempty"`
	Restarts    int         `json:"restarts"`
	Check       checkResult `json:"check,omitzero"`

	// source is the manifest with its look-ups still in it.
	source *manifest.Manifest
	// unresolved, unless nil, says why Manifest is still source.
	unresolved error
	// staged marks the copy that is tried out while the old release runs.
	staged bool
}

// process is one supervised program.
type process struct {
	// Name is unique in the pod, and names the log.
	Name       string `json:"name"`
	Launchable string `json:"launchable"`
	// EntryPoint is the driver's name for the program.
	EntryPoint string `json:"entry_point,omitempty"`
	history
	// swept is set from a stop that left no process of the pod until the next start.
	swept bool
}

// history is what has happened to a process. Only its supervisor changes it.
type history struct {
	// ID is the latest process, which stays here when it has ended.
	ID      proc.ID      `json:"id,omitzero"`
	Started time.Time    `json:"started,omitzero"`
	State   processState `json:"state,omitempty"`
	Streak  streak       `json:"streak,omitzero"`
	// MemoryKills is how many its cgroup had seen when the latest process started.
	MemoryKills int `json:"memory_kills,omitempty"`
	// LastExit says how the last process ended, with the end of its output.
	LastExit string `json:"last_exit,omitempty"`
}

type processState string

const (
	unstarted processState = ""
	settling  processState = "settling" // running, but not yet for long enough to trust
	steady    processState = "steady"
	exited    processState = "exited"   // and to be restarted
	finished  processState = "finished" // with status 0, in init or under restart_policy never
	failed    processState = "failed"   // otherwise, under restart_policy never
)

func (s processState) runs() bool { return s == settling || s == steady }

// checkResult is what a pod's health check found. It is zero until there is one.
type checkResult struct {
	Status nodeinfo.HealthStatus `json:"status"`
	Cause  string                `json:"cause,omitempty"`
	Output string                `json:"output,omitempty"`
}

func (r *release) launchable(id string) *manifest.Launchable {
	all := r.Manifest.Launchables
	if i := slices.IndexFunc(all, func(l manifest.Launchable) bool { return l.ID == id }); i >= 0 {
		return &all[i]
	}
	return nil
}

func (r *release) shuttingDown() bool { return r.Phase == disabling || r.Phase == stopping }

// valid reports whether a release that was read from disk is safe to use.
func (r *release) valid() bool {
	return r == nil || r.Manifest.Manifest != nil &&
		!slices.ContainsFunc(r.Processes, func(p *process) bool { return p == nil || r.launchable(p.Launchable) == nil })
}

// unstartedCopy returns the release as it was before it first ran.
func (r *release) unstartedCopy() *release {
	next := *r
	next.Phase, next.Processes, next.Restarts, next.Check = activating, nil, 0, checkResult{}
	next.Halted = false
	for _, p := range r.Processes {
		next.Processes = append(next.Processes, &process{Name: p.Name, Launchable: p.Launchable, EntryPoint: p.EntryPoint})
	}
	return &next
}

// noteMissedExits corrects a stored release for what happened while no agent
// ran, so that even the first status is true.
func (r *release) noteMissedExits(cgroups *cgroup.Tree) {
	if r == nil {
		return
	}
	for _, p := range r.Processes {
		switch {
		case p.ID != proc.ID{} && !p.ID.ThisBoot():
			p.history, r.Check = history{}, checkResult{}
		case p.State.runs() && !p.ID.Alive():
			// When it ended is not known, so it is taken to have been steady if it ever was.
			uptime := time.Duration(0)
			if p.State == steady {
				uptime = time.Since(p.Started)
			}
			exit := p.ID.Reap()
			r.noteExit(p, r.describeExit(p, exit, cgroups), exit.Success(), uptime)
		}
	}
}

func (r *release) noteExit(p *process, how string, success bool, uptime time.Duration) {
	p.LastExit, p.Streak = how, p.Streak.after(uptime)
	switch {
	case success && r.isInit(p):
		p.State = finished
	case r.launchable(p.Launchable).RestartPolicy != manifest.RestartNever:
		p.State, r.Check = exited, checkResult{}
	case success:
		p.State = finished
	default:
		p.State = failed
	}
}

// forgetProcesses follows a stop, which is not a crash.
func (r *release) forgetProcesses() {
	r.Check = checkResult{}
	for _, p := range r.Processes {
		p.history = history{}
	}
}

// add numbers the process's name if another has it.
func (r *release) add(p *process) {
	for n, name := 2, p.Name; slices.ContainsFunc(r.Processes, func(other *process) bool { return other.Name == p.Name }); n++ {
		p.Name = fmt.Sprintf("%s+%d", name, n)
	}
	r.Processes = append(r.Processes, p)
}
