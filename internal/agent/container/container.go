// Package container starts and removes containers with an OCI runtime, such as runc.
//
// The runtime only sets a container up, and then ends. What stays is the container's
// own process, which is watched and adopted like any other, and a keeper that waits
// for its exit status. All mounts are in the container's namespace, and end with it.
package container

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
)

// The names in a bundle.
const (
	// Rootfs is where the config's root must be.
	Rootfs      = "rootfs"
	configName  = "config.json"
	runtimeLink = "runtime"
	imageLink   = "image"
	upperName   = "upper"
	workName    = "work"
)

// scratchDir is for files that last a moment. It is in memory, so that a full disk fails no check.
const scratchDir = "/dev/shm"

// runtimeEnv is all the environment that a runtime gets.
var runtimeEnv = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}

// Bundle is the absolute path of the folder of one container. Only the agent's user can enter it.
type Bundle string

func (b Bundle) path(name string) string { return filepath.Join(string(b), name) }

// id is unique on the host, since the runtime may name a cgroup after it.
func (b Bundle) id() string {
	sum := sha256.Sum256([]byte(b))
	return fmt.Sprintf("dsfarm-%x", sum[:10])
}

// state is the runtime's own folder. That of an earlier boot holds pids that are now strangers'.
func (b Bundle) state() string { return b.path("state-" + proc.Boot()) }

// command returns the arguments that call the runtime which made the container.
func (b Bundle) command(args ...string) ([]string, error) {
	runtime, err := os.Readlink(b.path(runtimeLink))
	return append([]string{runtime, "--root", b.state()}, args...), err
}

// Write makes a bundle where there is none. The folder image is its root file system, and is never written.
func (b Bundle) Write(runtime, image string, config *specs.Spec) error {
	text, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return err
	}
	for _, name := range []string{Rootfs, upperName, workName} {
		if err := os.Mkdir(b.path(name), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(os.Symlink(runtime, b.path(runtimeLink)), os.Symlink(image, b.path(imageLink)), os.WriteFile(b.path(configName), text, 0o600))
}

// Config returns what Write was given.
func (b Bundle) Config() (*specs.Spec, error) {
	text, err := os.ReadFile(b.path(configName))
	if err != nil {
		return nil, err
	}
	config := new(specs.Spec)
	return config, json.Unmarshal(text, config)
}

// Remove kills the container, and deletes its cgroup, its state and all that it wrote
// to its root file system. There need be none.
func (b Bundle) Remove(ctx context.Context) error {
	var err error
	if _, absent := os.Stat(filepath.Join(b.state(), b.id())); !errors.Is(absent, fs.ErrNotExist) {
		err = b.call(ctx, "delete", "--force", b.id())
	}
	if ctx.Err() != nil {
		return ctx.Err() // The state is kept for the next attempt.
	}
	// A keeper that was killed leaves its folder. Any that cannot be deleted is a stranger's.
	scratches, _ := filepath.Glob(filepath.Join(scratchDir, b.id()+"*"))
	for _, scratch := range scratches {
		_ = os.RemoveAll(scratch)
	}
	return errors.Join(err, folder.Remove(string(b)))
}

// call runs a command of the runtime that starts no process.
func (b Bundle) call(ctx context.Context, args ...string) error {
	all, err := b.command(args...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, runtimeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, all[0], all[1:]...)
	cmd.Env = runtimeEnv
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %.300s", filepath.Base(all[0]), args[0], err, bytes.TrimSpace(output))
	}
	return nil
}
