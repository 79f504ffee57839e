package pods

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
)

// umask is the agent's and so every pod's, as under systemd. With the one that it
// inherits, how the agent was started would decide what a pod can read.
const umask = 0o022

// letIn lets a pod's user pass through the root, which may have been made under
// another umask. The folders above it are not the agent's to change.
func (p *pod) letIn(user driver.Account) {
	if user.UID == os.Geteuid() {
		return
	}
	root := string(p.runner.root)
	if info, err := os.Stat(root); err == nil && !maySearch(user, info) {
		_ = os.Chmod(root, info.Mode()|0o011) // Reported below.
	}
	for dir := root; dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && !maySearch(user, info) {
			p.log.Warnf("user %s cannot reach the pod's config, files or artifacts; allow it with: chmod go+x %s", user.Name, dir)
		}
	}
}

func maySearch(user driver.Account, dir fs.FileInfo) bool {
	switch stat := dir.Sys().(*syscall.Stat_t); {
	case int(stat.Uid) == user.UID:
		return dir.Mode()&0o100 != 0
	case int(stat.Gid) == user.GID || slices.Contains(user.Groups, stat.Gid):
		return dir.Mode()&0o010 != 0
	default:
		return dir.Mode()&0o001 != 0
	}
}
