package cgroup

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// Members returns the pids in a launchable's cgroup.
func (t *Tree) Members(id types.PodID, launchable string) []int {
	var pids []int
	for field := range strings.FieldsSeq(t.read(id, launchable, "cgroup.procs")) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// MemoryKills counts the processes in a launchable's cgroup that the kernel has
// killed for lack of memory, whether under its limit, its pod's or the machine's.
func (t *Tree) MemoryKills(id types.PodID, launchable string) (kills int) {
	for line := range strings.Lines(t.read(id, launchable, "memory.events")) {
		if _, err := fmt.Sscanf(line, "oom_kill %d", &kills); err == nil {
			break
		}
	}
	return kills
}

func (t *Tree) read(id types.PodID, launchable, name string) string {
	if t == nil {
		return ""
	}
	return readValue(t.leaf(id, launchable), name)
}
