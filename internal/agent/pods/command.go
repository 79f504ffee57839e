package pods

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func (p *pod) processCommand(r *release, pr *process) proc.Command {
	l := r.launchable(pr.Launchable)
	args, entryPoint := l.Command, pr.EntryPoint
	if l.Type == manifest.Hoist {
		args = []string{filepath.Join(p.home.launchableRoot(r, l), entryPoint)}
	} else {
		entryPoint = args[0]
	}
	return p.commandWith(r, l, args, map[string]string{"ENTRY_POINT": entryPoint})
}

// command runs args as part of a launchable or, if l is nil, of the whole pod.
func (p *pod) command(r *release, l *manifest.Launchable, args []string) proc.Command {
	return p.commandWith(r, l, args, nil)
}

// commandWith takes nothing from the agent's own environment.
func (p *pod) commandWith(r *release, l *manifest.Launchable, args []string, extra map[string]string) proc.Command {
	c := proc.Command{Args: args, Dir: string(p.home), User: r.User.credential()}
	env := map[string]string{"PATH": defaultPath, "HOME": string(p.home), "USER": r.User.Name, "LOGNAME": r.User.Name}
	if l != nil {
		c.Dir = p.home.launchableRoot(r, l)
		maps.Copy(env, l.Env)
		env["LAUNCHABLE_ID"] = l.ID
		env["LAUNCHABLE_ROOT"] = c.Dir
		env["RESTART_TIMEOUT"] = strconv.Itoa(int(l.RestartTimeout.Seconds()))
	}
	env["POD_ID"] = string(p.id)
	env["POD_HOME"] = string(p.home)
	env["DSFARM_NODE"] = string(p.runner.cfg.Node)
	for _, f := range p.home.configFiles(r.Manifest.Manifest) {
		env[f.variable] = f.path
	}
	maps.Copy(env, extra)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.Env = append(c.Env, name+"="+env[name])
	}
	return c
}
