package pods

import (
	"cmp"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/agent/cgroup"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/words"
)

// describeExit says how a process ended. The one that the kernel killed for
// memory may have been a child, so any failure that follows such a kill names it.
func (r *release) describeExit(p *process, exit proc.Exit, cgroups *cgroup.Tree) string {
	if exit.Success() || cgroups.MemoryKills(r.Manifest.ID, p.Launchable) <= p.MemoryKills {
		return exit.String()
	}
	own, pod := r.launchable(p.Launchable).Cgroup.MemoryBytes, r.Manifest.Limits.MemoryBytes
	limit := min(cmp.Or(own, pod), cmp.Or(pod, own))
	if limit == 0 {
		return fmt.Sprintf("ran out of memory, with no limit of its own, and %s", exit)
	}
	return fmt.Sprintf("ran out of memory, with a limit of %s, and %s", words.Bytes(limit), exit)
}
