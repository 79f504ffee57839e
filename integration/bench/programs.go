package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	kubePackage = "kubernetes-server=1.34"
	// nomadPackage is the last that is open source.
	nomadPackage = "nomad=1.6.3"
	fetchTimeout = 10 * time.Minute
)

// kubePrograms says where Kubernetes and its store are.
type kubePrograms struct{ dir, etcd string }

func (k kubePrograms) apiserver() string  { return filepath.Join(k.dir, "kube-apiserver") }
func (k kubePrograms) controller() string { return filepath.Join(k.dir, "kube-controller-manager") }

// findKube fetches the programs that no flag names, unless it has done so before.
func (b *bench) findKube(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	tools, err := filepath.Abs(b.tools)
	if err != nil {
		return err
	}
	if b.kube.dir == "" {
		prefix := filepath.Join(tools, "kubernetes")
		b.kube.dir = filepath.Join(prefix, "bin")
		if err := b.fetchOnce(ctx, b.kube.controller(), prefix, fromConda(kubePackage)); err != nil {
			return fmt.Errorf("fetch Kubernetes from conda-forge: %w; or name a copy with -kube-dir", err)
		}
	}
	if b.kube.etcd == "" {
		b.kube.etcd, _ = exec.LookPath("etcd") // empty if there is none
	}
	if b.kube.etcd == "" {
		root := filepath.Join(tools, "etcd")
		b.kube.etcd = filepath.Join(root, "usr", "bin", "etcd")
		if err := b.fetchOnce(ctx, b.kube.etcd, root, fetchEtcd); err != nil {
			return fmt.Errorf("fetch etcd from Debian: %w; or name a copy with -etcd", err)
		}
	}
	return nil
}

// findNomad is findKube for Nomad.
func (b *bench) findNomad(ctx context.Context) error {
	if b.nomad != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	prefix, err := filepath.Abs(filepath.Join(b.tools, "nomad"))
	if err != nil {
		return err
	}
	b.nomad = filepath.Join(prefix, "bin", "nomad")
	if err := b.fetchOnce(ctx, b.nomad, prefix, fromConda(nomadPackage)); err != nil {
		return fmt.Errorf("fetch Nomad from conda-forge: %w; or name a copy with -nomad", err)
	}
	return nil
}

// fetchOnce fills dir unless program is there, and leaves no half of a fetch.
func (b *bench) fetchOnce(ctx context.Context, program, dir string, fetch func(context.Context, string) error) error {
	if _, err := exec.LookPath(program); err == nil {
		return nil
	}
	b.say("fetching %s", filepath.Base(dir))
	if err := fetch(ctx, dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func fromConda(name string) func(context.Context, string) error {
	return func(ctx context.Context, prefix string) error {
		for _, client := range []string{"micromamba", "mamba", "conda"} {
			if _, err := exec.LookPath(client); err == nil {
				return runIn(ctx, "", client, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", name)
			}
		}
		return errors.New("none of micromamba, mamba and conda is on PATH")
	}
}

// fetchEtcd unpacks Debian's package, which is newer than conda-forge's. It installs nothing.
func fetchEtcd(ctx context.Context, root string) error {
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	if err := runIn(ctx, root, "apt-get", "download", "etcd-server"); err != nil {
		return err
	}
	packages, _ := filepath.Glob(filepath.Join(root, "etcd-server_*.deb"))
	if len(packages) != 1 {
		return fmt.Errorf("expected one package in %s, and found %d", root, len(packages))
	}
	return errors.Join(runIn(ctx, root, "dpkg", "--extract", packages[0], root), os.Remove(packages[0]))
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(string(output)))
	}
	return nil
}
