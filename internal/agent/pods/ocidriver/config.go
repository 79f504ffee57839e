package ocidriver

import (
	"fmt"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dsfarm/dsfarm/internal/agent/container"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const (
	// specVersion is the oldest that has all that a config uses.
	specVersion   = "1.0.2"
	stopSignalKey = "org.opencontainers.image.stopSignal"
)

// usualCapabilities are Docker's, less NET_RAW. On the host's network, that one would
// let a container read the agent's traffic with Consul, and so its token.
var usualCapabilities = []manifest.Capability{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

// The kernel's files that tell too much of the host, and those that would change it.
var (
	maskedPaths = []string{
		"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug",
		"/proc/scsi", "/proc/timer_list", "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware",
	}
	readonlyPaths = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
)

// plan is all that decides a container's config.
type plan struct {
	manifest.Container
	Args, Env  []string
	Dir        string
	StopSignal string
	// User is in the container's own numbers.
	User driver.Account
	// Home, unless empty, is mounted for writing, and Reads for reading. Each keeps its path.
	Home  string
	Reads []string
	// Cgroup is a path in the cgroup v2 hierarchy, or empty to let the runtime choose.
	Cgroup string
	Host   host
}

// config reads nothing of the host but its kernel's version, for the seccomp profile.
func (p plan) config() (*specs.Spec, error) {
	capabilities, err := p.capabilities()
	if err != nil {
		return nil, err
	}
	config := &specs.Spec{
		Version: specVersion,
		Root:    &specs.Root{Path: container.Rootfs, Readonly: p.ReadonlyRoot},
		Process: &specs.Process{
			Args: p.Args, Env: p.Env, Cwd: p.Dir, Capabilities: capabilities, NoNewPrivileges: !p.Privileged,
		},
		Mounts:      p.mounts(),
		Annotations: map[string]string{stopSignalKey: p.StopSignal},
		Linux:       &specs.Linux{Namespaces: p.namespaces(), CgroupsPath: p.Cgroup, RootfsPropagation: "rslave"},
	}
	if linux := config.Linux; p.Host.Rootless {
		// The agent has one id to give, and runc demands that root has one.
		linux.UIDMappings = []specs.LinuxIDMapping{{HostID: uint32(p.Host.UID), Size: 1}}
		linux.GIDMappings = []specs.LinuxIDMapping{{HostID: uint32(p.Host.GID), Size: 1}}
	} else {
		config.Process.User = specs.User{UID: uint32(p.User.UID), GID: uint32(p.User.GID), AdditionalGids: p.User.Groups}
		// The runtime adds the harmless devices.
		linux.Resources = &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: p.Privileged, Access: "rwm"}}}
	}
	if !p.Privileged {
		config.Linux.MaskedPaths, config.Linux.ReadonlyPaths = maskedPaths, readonlyPaths
		config.Linux.Seccomp, err = seccompProfile(config)
	}
	return config, err
}

func (p plan) namespaces() (namespaces []specs.LinuxNamespace) {
	for _, n := range []struct {
		kind  specs.LinuxNamespaceType
		isOwn bool
	}{
		{specs.MountNamespace, true}, {specs.IPCNamespace, true}, {specs.UTSNamespace, true},
		{specs.PIDNamespace, !p.HostPID}, {specs.CgroupNamespace, p.ownsCgroupView()}, {specs.UserNamespace, p.Host.Rootless},
	} {
		if n.isOwn {
			namespaces = append(namespaces, specs.LinuxNamespace{Type: n.kind})
		}
	}
	return namespaces
}

// ownsCgroupView reports whether the container finds its own limits at the top of /sys/fs/cgroup.
func (p plan) ownsCgroupView() bool { return p.Cgroup != "" && !p.Privileged && !p.Host.Rootless }

// capabilities gives a user other than root only those that the manifest adds.
func (p plan) capabilities() (*specs.LinuxCapabilities, error) {
	for _, c := range p.Capabilities {
		if !slices.Contains(p.Host.Capabilities, c) {
			return nil, fmt.Errorf("the agent lacks the capability %s, so it cannot give it; remove it from capabilities, or give it to the agent", c)
		}
	}
	names := func(wanted ...[]manifest.Capability) (names []string) {
		for _, c := range p.Host.Capabilities {
			if slices.Contains(slices.Concat(wanted...), c) {
				names = append(names, "CAP_"+string(c))
			}
		}
		return names
	}
	added := p.Capabilities
	if p.Privileged {
		added = p.Host.Capabilities
	}
	all := names(usualCapabilities, added)
	if p.User.UID == 0 {
		return &specs.LinuxCapabilities{Bounding: all, Effective: all, Permitted: all}, nil
	}
	own := names(added)
	return &specs.LinuxCapabilities{Bounding: all, Effective: own, Permitted: own, Inheritable: own, Ambient: own}, nil
}
