// Package ocidriver runs oci launchables, and P2's docker ones, as containers.
package ocidriver

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent/container"
	"github.com/dsfarm/dsfarm/internal/agent/image"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// Driver is a driver.Driver. A launchable's Install is its image's digest.
type Driver struct {
	// Dir is the absolute path of the driver's folder, which is made when it is needed.
	Dir    string
	Images *image.Store
	// Runtime is the name or path of the program that makes new containers, or empty for none.
	Runtime string
	Log     logrus.FieldLogger

	probed probeResult
	// activating keeps a claim from moving while they are listed, when it could be missed in both places.
	activating sync.Mutex
}

// DefaultRuntime returns the first of runc and crun that is on PATH, if any is.
func DefaultRuntime() string {
	for _, name := range []string{"runc", "crun"} {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

func (d *Driver) runtimePath() (string, error) {
	if d.Runtime == "" {
		return "", errors.New("the agent has no container runtime; install runc or crun, and restart it")
	}
	path, err := exec.LookPath(d.Runtime)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// RunsAs pulls the image, which may name the user.
func (d *Driver) RunsAs(ctx context.Context, l driver.Launchable) (user driver.Account, install string, err error) {
	img, err := d.pullNext(ctx, l)
	if err != nil {
		return user, "", err
	}
	user, err = findUser(l, img)
	if thisHost().Rootless {
		user = l.User // Whoever it is inside, it is the agent's user outside.
	}
	return user, string(img.Digest), err
}

// Prepare refuses what the runtime would refuse only after the old revision had stopped.
func (d *Driver) Prepare(_ context.Context, l driver.Launchable) (driver.Prepared, error) {
	img, err := d.Images.Get(image.Digest(l.Install))
	if err != nil {
		return driver.Prepared{}, err
	}
	config, err := configure(l, img, nil, "")
	if err == nil {
		err = checkStartable(l, img, config)
	}
	return driver.Prepared{Install: l.Install, Programs: []driver.Program{{Name: l.ID}}}, err
}

// Command leaves out what the image adds.
func (*Driver) Command(l driver.Launchable, _ string) proc.Command {
	return proc.Command{Args: arguments(l, image.Image{}), Env: l.Variables.List()}
}

// Script takes P2's postStart for Enable, and its preStop for Disable.
func (*Driver) Script(l driver.Launchable, hook driver.Hook) (proc.Command, bool) {
	args, _ := l.Asked(hook)
	switch hook {
	case driver.Enable:
		args = l.Container.PostStart
	case driver.Disable:
		args = l.Container.PreStop
	case driver.Check:
		args = l.Check
	}
	return proc.Command{Args: args}, len(args) > 0
}

// Start gives a program or a preflight a new container. Any other script joins the launchable's.
func (d *Driver) Start(ctx context.Context, l driver.Launchable, job driver.Job) (proc.ID, error) {
	launch := container.Launch{
		Output: job.Output, Mark: job.Command.Mark, Brief: job.Command.DiesWithParent,
		PlaceKeeper: func(id proc.ID) error { return job.Cgroup.PlaceHelper(id.PID) },
		Admit: func(id proc.ID) error {
			if err := job.Cgroup.PlaceInside(id.PID); err != nil {
				return err
			}
			return job.Admit(id)
		},
	}
	var args []string
	switch job.Hook {
	case "":
	case driver.Preflight:
		args = job.Command.Args
	default:
		return d.podDir(l.Home).bundle(l.ID).Exec(ctx, job.Command.Args, launch)
	}
	bundle := d.podDir(l.Home).bundle(job.Name)
	if err := d.writeBundle(ctx, bundle, l, args, job); err != nil {
		return proc.ID{}, err
	}
	return bundle.Start(ctx, launch)
}

// writeBundle replaces whatever an earlier container has left.
func (d *Driver) writeBundle(ctx context.Context, bundle container.Bundle, l driver.Launchable, args []string, job driver.Job) error {
	runtime, err := d.runtimePath()
	if err != nil {
		return err
	}
	// This asks the registry only if someone has deleted the image from the disk.
	img, err := d.Images.Pull(ctx, manifest.Image{Name: l.Container.Image.Name, Digest: l.Install}.String())
	if err != nil {
		return err
	}
	defer img.Release()
	if err := bundle.Remove(ctx); err != nil {
		return err
	}
	cgroup, err := job.Cgroup.MakeInside()
	if err != nil {
		return err
	}
	config, err := configure(l, img, args, cgroup)
	if err != nil {
		return err
	}
	return bundle.Write(runtime, img.Root, config)
}

func (*Driver) Signal(p driver.Process, signal manifest.Signal) error { return p.SignalLeader(signal) }
