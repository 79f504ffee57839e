package pods

import (
	"maps"
	"strconv"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// driverFor returns the driver of one of r's launchables, and the launchable as that driver takes it.
func (p *pod) driverFor(r *release, l *manifest.Launchable) (driver.Driver, driver.Launchable) {
	reads := []string{p.home.path("config"), p.runner.root.rendered(p.id)}
	if len(r.Manifest.Artifacts) > 0 {
		reads = append(reads, p.runner.root.artifacts(p.id))
	}
	return p.runner.drivers.of(l), driver.Launchable{
		Launchable: l, Base: r.Manifest.Base, Home: string(p.home), User: r.User, Install: r.Installs[l.ID],
		Reads: reads, HasRunAs: r.Manifest.RunAs != "", Check: r.Manifest.Status.Command,
		Variables: p.variables(r, l), Log: p.log.WithField("launchable", l.ID),
	}
}

func (p *pod) processCommand(r *release, pr *process) proc.Command {
	d, l := p.driverFor(r, r.launchable(pr.Launchable))
	command := d.Command(l, pr.EntryPoint)
	command.Mark = p.runner.root.mark(p.id, pr.Name)
	return command
}

// checkCommand is for the host. It belongs to the whole pod, and so to no driver.
func (p *pod) checkCommand(r *release) proc.Command {
	return proc.Command{Args: r.Manifest.Status.Command, Dir: string(p.home), Env: p.variables(r, nil).List(), User: r.User.Credential()}
}

// variables returns the environment of a launchable or, if l is nil, of the
// whole pod. It takes nothing from the agent's own.
func (p *pod) variables(r *release, l *manifest.Launchable) driver.Variables {
	env := driver.Variables{"PATH": defaultPath, "HOME": string(p.home), "USER": r.User.Name, "LOGNAME": r.User.Name}
	if l != nil {
		maps.Copy(env, l.Env)
		env["LAUNCHABLE_ID"] = l.ID
		env["RESTART_TIMEOUT"] = strconv.Itoa(int(l.RestartTimeout.Seconds()))
	}
	env["POD_ID"] = string(p.id)
	env["POD_HOME"] = string(p.home)
	env["DSFARM_NODE"] = string(p.runner.cfg.Node)
	for _, f := range p.home.configFiles(r) {
		env[f.variable] = f.path
	}
	return env
}
