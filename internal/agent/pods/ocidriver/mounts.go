package ocidriver

import (
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// mounts lists a folder before what is mounted inside it. The manifest's replace others at the same target.
func (p plan) mounts() []specs.Mount {
	all := p.kernelMounts()
	for _, path := range p.Host.NameFiles {
		all = append(all, bind(path, path, "ro"))
	}
	if p.Home != "" {
		all = append(all, bind(p.Home, p.Home, "rw"))
	}
	for _, path := range p.Reads {
		all = append(all, bind(path, path, "ro"))
	}
	for _, m := range p.Mounts {
		// The host's /dev has its own pts and shm, and a read-only /etc has no room for more files.
		all = slices.DeleteFunc(all, func(other specs.Mount) bool {
			isPods := other.Destination == p.Home || slices.Contains(p.Reads, other.Destination)
			return !isPods && within(other.Destination, m.Target)
		})
	}
	for _, m := range p.Mounts {
		if m.Readonly {
			all = append(all, bind(m.Source, m.Target, "ro", "rro"))
		} else {
			all = append(all, bind(m.Source, m.Target, "rw"))
		}
	}
	slices.SortStableFunc(all, func(a, b specs.Mount) int {
		return strings.Count(a.Destination, "/") - strings.Count(b.Destination, "/")
	})
	return all
}

func (p plan) kernelMounts() []specs.Mount {
	fresh := func(kind, target string, options ...string) specs.Mount {
		return specs.Mount{Type: kind, Source: kind, Destination: target, Options: append(options, "nosuid")}
	}
	processes, system := fresh("proc", "/proc", "noexec", "nodev"), fresh("sysfs", "/sys", "ro", "noexec", "nodev")
	// Only the owner of the pid or network namespace can mount these afresh.
	if p.Host.Rootless && p.HostPID {
		processes = bind("/proc", "/proc")
	}
	if p.Privileged {
		return []specs.Mount{processes, bind("/sys", "/sys"), bind("/dev", "/dev")}
	} else if p.Host.Rootless {
		system = bind("/sys", "/sys", "rro")
	}
	all := []specs.Mount{
		processes, system,
		fresh("tmpfs", "/dev", "mode=755", "size=64m"),
		fresh("devpts", "/dev/pts", "newinstance", "ptmxmode=0666", "mode=0620", "noexec"),
		fresh("tmpfs", "/dev/shm", "mode=1777", "size=64m", "noexec", "nodev"),
		fresh("mqueue", "/dev/mqueue", "noexec", "nodev"),
	}
	if p.ownsCgroupView() {
		all = append(all, fresh("cgroup", "/sys/fs/cgroup", "ro", "noexec", "nodev"))
	}
	return all
}

// bind follows what the host mounts below source, and never passes a mount back to it.
func bind(source, target string, options ...string) specs.Mount {
	return specs.Mount{Type: "bind", Source: source, Destination: target, Options: append([]string{"rbind", "rslave"}, options...)}
}

// within reports whether a clean path is dir, or below it.
func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }
