package pods

import (
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// A stray is a process of a pod that no stored process group holds: it has left
// its group, or the pod's state is lost. It is known by its mark. One from an
// agent that gave no marks is known by its output or its environment.

// mark returns the mark of one of a pod's processes, or of its scripts.
func (root rootDir) mark(id types.PodID, name string) proc.Mark {
	return proc.NewMark(root.home(id), name)
}

// podByTraits returns the pod of this root that a process's output or
// environment points to, if any.
func (root rootDir) podByTraits(pid proc.ID) (types.PodID, bool) {
	if id, found := root.logs().PodOf(pid.Output()); found {
		return id, true
	}
	env := pid.Env()
	id := types.PodID(env["POD_ID"])
	return id, types.CheckName(id) == nil && env["POD_HOME"] == root.home(id) && env["CONFIG_PATH"] != ""
}

// isOfPod reports whether a process is provably of one of this root's pods.
func (root rootDir) isOfPod(pid proc.ID, id types.PodID) bool {
	mark := pid.Mark()
	ours := mark.InFamily(root.home(id))
	if mark == 0 {
		owner, found := root.podByTraits(pid)
		ours = found && owner == id
	}
	return ours && root.isSeenBy(pid, id)
}

// isSeenBy tells a process of this root from one of an agent in a container, whose root
// has the same path. A pod's own container sees the pod's home, and its keeper the root.
func (root rootDir) isSeenBy(pid proc.ID, id types.PodID) bool {
	if !pid.SeesOther(string(root)) {
		return true
	}
	mark := pid.Mark()
	if mark == 0 {
		return false
	}
	keeper := pid.Parent()
	return !pid.SeesOther(root.home(id)) || keeper.Mark() == mark && !keeper.SeesOther(string(root))
}

// stopStrays stops all that is left of a pod whose process groups have been stopped.
func (root rootDir) stopStrays(ctx context.Context, id types.PodID, grace time.Duration) error {
	return proc.StopMatching(ctx, func(pid proc.ID) bool { return root.isOfPod(pid, id) }, grace)
}

// killStrays kills what the supervisor's earlier processes left outside their groups,
// and spares what the pod's other processes and its scripts have started.
func (s *supervisor) killStrays(ctx context.Context) error {
	return proc.StopMatching(ctx, func(pid proc.ID) bool { return s.started(pid) || s.sharesCgroup(pid) }, 0)
}

func (s *supervisor) started(pid proc.ID) bool {
	root, id := s.pod.runner.root, s.pod.id
	mark := pid.Mark()
	if mark != 0 {
		return mark == root.mark(id, s.Name) && root.isSeenBy(pid, id)
	}
	if !root.isOfPod(pid, id) {
		return false
	}
	env := pid.Env()
	sameProgram := env["LAUNCHABLE_ID"] == s.Launchable && env["ENTRY_POINT"] != "" && (s.EntryPoint == "" || env["ENTRY_POINT"] == s.EntryPoint)
	return sameProgram || pid.Output() == root.logs().Pipe(id, s.Name)
}

// sharesCgroup proves nothing where a launchable has several processes, since
// they have one cgroup. Its scripts run there too.
func (s *supervisor) sharesCgroup(pid proc.ID) bool {
	runner, id := s.pod.runner, s.pod.id
	return s.release.countProcesses(s.Launchable) == 1 &&
		slices.Contains(runner.cgroups.Members(id, s.Launchable), pid.PID) && pid.Mark() != runner.root.mark(id, scriptStream)
}
