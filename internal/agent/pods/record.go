package pods

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// record is all that is known of a pod, and the content of state/<pod>.json.
type record struct {
	Wanted   stored     `json:"wanted"`
	Cluster  cluster.ID `json:"cluster"`
	Removing bool       `json:"removing,omitempty"`
	// Failure says why the pod cannot be brought to Wanted, or removed.
	Failure string `json:"failure,omitempty"`
	// Installed is the manifest last launched.
	Installed stored `json:"installed,omitzero"`
	// Current is nil until a revision has been prepared.
	Current *release `json:"current,omitempty"`
	// Script is the lifecycle script that is running, if any.
	Script proc.ID `json:"script,omitzero"`
}

// phase is how far a release has come. An agent that is killed repeats the
// phase that it was in.
type phase string

const (
	activating phase = "activating" // links and bin/post-activate
	enabling   phase = "enabling"   // the first start, and bin/enable
	running    phase = "running"
	disabling  phase = "disabling" // bin/disable
	stopping   phase = "stopping"
)

// release is one revision, prepared to run on this node.
type release struct {
	Manifest stored  `json:"manifest"`
	User     account `json:"user"`
	// Installs names the install folder of each hoist launchable.
	Installs  map[string]string `json:"installs,omitempty"`
	Processes []*process        `json:"processes"`

	Phase    phase   `json:"phase"`
	Restarts int     `json:"restarts"`
	Check    verdict `json:"check,omitzero"`
}

// process is one supervised program.
type process struct {
	// Name is unique in the pod, and names the log.
	Name       string `json:"name"`
	Launchable string `json:"launchable"`
	// EntryPoint is a path inside a hoist launchable's install.
	EntryPoint string `json:"entry_point,omitempty"`
	life
}

// life is what has happened to a process. Only its supervisor changes it.
type life struct {
	// ID is the latest process, which stays here when it has ended.
	ID      proc.ID   `json:"id,omitzero"`
	Started time.Time `json:"started,omitzero"`
	State   state     `json:"state,omitempty"`
	Streak  streak    `json:"streak,omitzero"`
	// LastExit says how the last process ended, with the end of its output.
	LastExit string `json:"last_exit,omitempty"`
}

type state string

const (
	unstarted state = ""
	settling  state = "settling" // running, but not yet for long enough to trust
	steady    state = "steady"
	exited    state = "exited"   // and to be restarted
	finished  state = "finished" // with status 0, under restart_policy never
	failed    state = "failed"   // otherwise, under restart_policy never
)

func (s state) runs() bool { return s == settling || s == steady }

// verdict is the result of a pod's health check. It is zero until there is one.
type verdict struct {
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

func (r *release) halting() bool { return r.Phase == disabling || r.Phase == stopping }

func (r *release) coherent() bool {
	return r == nil || r.Manifest.Manifest != nil &&
		!slices.ContainsFunc(r.Processes, func(p *process) bool { return p == nil || r.launchable(p.Launchable) == nil })
}

// again returns the release as it was before it first ran.
func (r *release) again() *release {
	next := &release{Manifest: r.Manifest, User: r.User, Installs: r.Installs, Phase: activating}
	for _, p := range r.Processes {
		next.Processes = append(next.Processes, &process{Name: p.Name, Launchable: p.Launchable, EntryPoint: p.EntryPoint})
	}
	return next
}

// survey corrects a stored release for what happened while no agent ran, so
// that even the first status is true.
func (r *release) survey() {
	if r == nil {
		return
	}
	for _, p := range r.Processes {
		switch {
		case p.ID != proc.ID{} && !p.ID.ThisBoot():
			p.life, r.Check = life{}, verdict{}
		case p.State.runs() && !p.ID.Alive():
			// When it ended is not known, so it is taken to have been steady if it ever was.
			uptime := time.Duration(0)
			if p.State == steady {
				uptime = time.Since(p.Started)
			}
			exit := p.ID.Reap()
			r.noteExit(p, exit.String(), exit.Success(), uptime)
		}
	}
}

func (r *release) noteExit(p *process, how string, success bool, uptime time.Duration) {
	p.LastExit, p.Streak = how, p.Streak.after(uptime)
	switch {
	case r.launchable(p.Launchable).RestartPolicy != manifest.RestartNever:
		p.State, r.Check = exited, verdict{}
	case success:
		p.State = finished
	default:
		p.State = failed
	}
}

// stored is a manifest that is kept as its text, in base64 since that need not be UTF-8.
type stored struct{ *manifest.Manifest }

func (s stored) MarshalJSON() ([]byte, error) { return json.Marshal([]byte(s.Text)) }

func (s *stored) UnmarshalJSON(data []byte) (err error) {
	var text []byte
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	s.Manifest, err = manifest.Parse(text)
	return err
}
