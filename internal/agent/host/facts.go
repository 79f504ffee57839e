// Package host reads what an agent reports about its machine, and decides the
// node's conditions. It asks the kernel and local files only.
package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	pshost "github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// Facts describe a machine. One that could not be read is zero, and has a warning.
type Facts struct {
	Capacity  nodeinfo.Capacity
	Addresses []string
	// Address is the one that pods look up, or empty.
	Address   string
	MachineID string
	BootID    string
	Kernel    string
	OS        string
	Warnings  []string
}

// ReadFacts reads the machine's facts. The parts of capacity that are not zero
// take the place of what would be detected.
func ReadFacts(ctx context.Context, capacity nodeinfo.Capacity) Facts {
	f := Facts{Capacity: capacity}
	if f.Capacity.MilliCPUs == 0 {
		f.Capacity.MilliCPUs = int64(runtime.NumCPU()) * 1000
	}
	if f.Capacity.MemoryBytes == 0 {
		f.Capacity.MemoryBytes = read(ctx, &f, "memory size (--memory sets it)", memoryBytes)
	}
	f.Addresses = read(ctx, &f, "addresses", addresses)
	f.MachineID = read(ctx, &f, "machine id", machineID)
	f.BootID = read(ctx, &f, "boot id", bootID)
	f.Kernel = read(ctx, &f, "kernel version", pshost.KernelVersionWithContext)
	f.OS = read(ctx, &f, "operating system", operatingSystem)
	return f
}

func read[T any](ctx context.Context, f *Facts, what string, source func(context.Context) (T, error)) T {
	value, err := source(ctx)
	if err != nil {
		f.Warnings = append(f.Warnings, fmt.Sprintf("cannot read the %s: %v", what, err))
	}
	return value
}

func memoryBytes(ctx context.Context) (int64, error) {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return 0, err
	}
	if memory.Total == 0 {
		return 0, errors.New("the system reports none")
	}
	return int64(memory.Total), nil
}

func addresses(context.Context) ([]string, error) {
	all, err := net.InterfaceAddrs()
	var routable []string
	for _, address := range all {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			routable = append(routable, network.IP.String())
		}
	}
	slices.Sort(routable)
	return slices.Compact(routable), err
}

func machineID(ctx context.Context) (string, error) {
	// On Linux, HostID depends on who asks, and falls back to the boot id.
	if runtime.GOOS != "linux" {
		return pshost.HostIDWithContext(ctx)
	}
	id, err := readLine("/etc/machine-id")
	if err != nil {
		if id, dbusErr := readLine("/var/lib/dbus/machine-id"); dbusErr == nil {
			return id, nil
		}
	}
	return id, err
}

func bootID(ctx context.Context) (string, error) {
	if runtime.GOOS == "linux" {
		return readLine("/proc/sys/kernel/random/boot_id")
	}
	booted, err := pshost.BootTimeWithContext(ctx)
	if err != nil {
		return "", err
	}
	return strconv.FormatUint(booted, 10), nil
}

// knownOS is kept for an hour, because gopsutil runs lsb_release, a script that
// starts several programs.
var knownOS struct {
	sync.Mutex
	name  string
	until time.Time
}

func operatingSystem(ctx context.Context) (string, error) {
	knownOS.Lock()
	defer knownOS.Unlock()
	if time.Now().Before(knownOS.until) {
		return knownOS.name, nil
	}
	platform, _, version, err := pshost.PlatformInformationWithContext(ctx)
	knownOS.name = strings.TrimSpace(fmt.Sprintf("%s/%s %s %s", runtime.GOOS, runtime.GOARCH, platform, version))
	if err == nil {
		knownOS.until = time.Now().Add(time.Hour)
	}
	return knownOS.name, err
}

func readLine(path string) (string, error) {
	data, err := os.ReadFile(path)
	line := strings.TrimSpace(string(data))
	if err == nil && line == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return line, err
}
