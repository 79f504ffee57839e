package driver

import (
	"maps"
	"os"
	"slices"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Launchable is one launchable of a manifest, with its place on this node.
type Launchable struct {
	*manifest.Launchable
	// Base is the revision of its manifest, without the values that a farm added.
	Base types.Revision
	// Home is the path of the pod's folder.
	Home string
	// Reads are the folders with the pod's config, files, secrets and artifacts.
	Reads []string
	// User is the pod's, and HasRunAs says that the manifest names it.
	User     Account
	HasRunAs bool
	// Check is the pod's status.command.
	Check []string
	// Install is what Prepare returned. It is empty until then.
	Install string
	// Variables is the environment from the manifest and the agent. It lacks
	// LAUNCHABLE_ROOT and ENTRY_POINT, which depend on the driver.
	Variables Variables
	Log       logrus.FieldLogger
}

// Asked returns the command that the manifest gives for a hook, or nil. It returns
// false for a hook that is not the manifest's to fill.
func (l Launchable) Asked(hook Hook) (args []string, isManifests bool) {
	switch hook {
	case Preflight:
		return l.Preflight, true
	case Reload:
		return l.Reload.Command, true
	case Check:
		return nil, true
	default:
		return nil, false
	}
}

// HostProgram returns the command that runs one of l's programs directly on the host, in dir.
func (l Launchable) HostProgram(dir, entryPoint string, args []string) proc.Command {
	l.Variables = l.Variables.with("ENTRY_POINT", entryPoint)
	return l.HostCommand(dir, args)
}

// HostCommand returns the command that runs args directly on the host, in dir.
func (l Launchable) HostCommand(dir string, args []string) proc.Command {
	return proc.Command{Args: args, Dir: dir, Env: l.Variables.with("LAUNCHABLE_ROOT", dir).List(), User: l.User.Credential()}
}

// Variables is a process's environment, by name.
type Variables map[string]string

func (v Variables) with(name, value string) Variables {
	all := Variables{}
	maps.Copy(all, v)
	all[name] = value
	return all
}

// List returns NAME=value entries, in order of name.
func (v Variables) List() []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// Account is the user that a pod runs as. It is stored with the pod.
type Account struct {
	Name   string   `json:"name"`
	UID    int      `json:"uid"`
	GID    int      `json:"gid"`
	Groups []uint32 `json:"groups,omitempty"`
}

// Credential is nil for the agent's own user. Only root can take another group.
func (a Account) Credential() *syscall.Credential {
	if a.UID == os.Geteuid() && (a.UID != 0 || a.GID == os.Getegid()) {
		return nil
	}
	return &syscall.Credential{Uid: uint32(a.UID), Gid: uint32(a.GID), Groups: a.Groups}
}
