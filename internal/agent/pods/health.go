package pods

import (
	"cmp"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const (
	// settleTime is how long a process runs before it is trusted.
	settleTime = 750 * time.Millisecond
	// A first exit after less than shortLife may be the start of a crash loop.
	shortLife = 10 * time.Second
	// stableLife ends a streak of exits.
	stableLife = time.Minute
)

// streak is a run of exits, none after a stable life but the first.
type streak struct {
	Exits int `json:"exits"`
	// Longest is the longest life that any of them ended.
	Longest time.Duration `json:"longest"`
}

func (s streak) after(uptime time.Duration) streak {
	if s.Exits == 0 || uptime >= stableLife {
		if uptime >= shortLife {
			uptime = 0
		}
		return streak{Exits: 1, Longest: uptime}
	}
	return streak{Exits: s.Exits + 1, Longest: max(s.Longest, uptime)}
}

// probation is how long the next process must run to be trusted. It clearly
// outlasts the lives before it, so a crash loop never passes between crashes.
func (s streak) probation() time.Duration {
	if s.Exits == 0 {
		return settleTime
	}
	return min(s.Longest*3/2+time.Duration(min(s.Exits, 5))*time.Second, stableLife)
}

// NewStatus returns the status of a pod that has only just been asked for.
func NewStatus(m *manifest.Manifest) Status { return (&podState{Wanted: storedManifest{m}}).status() }

func (state *podState) status() Status {
	s := Status{
		ID: state.Wanted.ID, Cluster: state.Cluster, Wanted: state.Wanted.Revision, Removing: state.Removing,
		Health: nodeinfo.Unknown, HealthRevision: state.Wanted.Revision, Message: "installing",
		Asks: state.asks(), Warning: state.secretFault, Offer: state.offer(),
	}
	if state.Installed.Manifest != nil {
		s.Installed = state.Installed.Text
	}
	if r := state.Current; r != nil {
		s.HealthRevision, s.Restarts = r.Manifest.Revision, r.Restarts
		s.Health, s.Message = r.health()
		if r.Phase == reloading {
			s.HealthRevision = r.ReloadedFrom
		}
		s.NoProcess = len(r.withoutProcess()) > 0
		for _, p := range r.Processes {
			if p.State.runs() {
				s.PIDs = append(s.PIDs, p.ID.PID)
			}
		}
	}
	switch {
	case state.Failure != "":
		s.Health, s.HealthRevision, s.Message = nodeinfo.Critical, state.Wanted.Revision, state.Failure
	case state.Removing:
		s.Health, s.Message = nodeinfo.Unknown, "stopping"
	case state.Current == nil || state.Current.Phase == running || s.Health == nodeinfo.Critical:
	case state.Current.shuttingDown():
		s.Starting = s.Wanted
	default:
		s.Starting = state.Current.Manifest.Revision
	}
	state.describeHalt(&s)
	state.describeWait(&s)
	return s
}

func (r *release) health() (nodeinfo.HealthStatus, string) {
	if r.shuttingDown() {
		return nodeinfo.Unknown, "stopping"
	}
	starting, note := r.Phase != running && r.Phase != reloading, r.noProcessNote()
	for _, p := range r.Processes {
		last := p.Name + " " + p.LastExit
		if r.isInit(p) {
			last = "init " + last
		}
		switch {
		case p.State == finished && r.isInit(p):
		case p.State == failed:
			return nodeinfo.Critical, "not restarted, as restart_policy is never: " + last
		case p.State == exited, p.State == settling && p.Streak.Exits > 0, r.isInit(p) && p.Streak.Exits > 0:
			return nodeinfo.Critical, last
		case p.State == unstarted, p.State == settling:
			starting = true
		case p.State == finished:
			note = cmp.Or(note, last)
		case p.LastExit != "":
			note = cmp.Or(note, "restarted after "+last)
		}
	}
	switch {
	case r.Check.Status == nodeinfo.Critical:
		return nodeinfo.Critical, withOutput("the health check failed: "+r.Check.Cause, r.Check.Output)
	case r.pendingInit() != "":
		return nodeinfo.Unknown, "starting: waiting for init " + r.pendingInit()
	case starting, r.Manifest.Status.HasCheck() && r.Check.Status != nodeinfo.Passing:
		return nodeinfo.Unknown, "starting"
	}
	return nodeinfo.Passing, note
}
