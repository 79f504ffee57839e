package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"
)

// setting lists the hardware, the versions and the options, as Markdown.
func (b *bench) setting(ctx context.Context) (string, error) {
	build, err := buildinfo.ReadFile(b.dsfarm)
	if err != nil {
		return "", fmt.Errorf("-dsfarm: %w; run make build", err)
	}
	if slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return "", fmt.Errorf("%s was built with the race detector; use the one from make build", b.dsfarm)
	}
	programs := [][]string{{b.dsfarm, "version"}, {b.consul, "version"}}
	if b.wantsKube() {
		programs = append(programs, []string{b.kube.controller(), "--version"}, []string{b.kube.etcd, "--version"})
	}
	if b.wantsNomad() {
		programs = append(programs, []string{b.nomad, "version"})
	}
	var versions []string
	for _, program := range programs {
		output, err := exec.CommandContext(ctx, program[0], program[1:]...).Output()
		if err != nil {
			return "", fmt.Errorf("run %s: %w", strings.Join(program, " "), err)
		}
		line, _, _ := strings.Cut(string(output), "\n")
		versions = append(versions, line)
	}
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return "", err
	}
	kernel, err := host.KernelVersionWithContext(ctx)
	if err != nil {
		return "", err
	}
	model := runtime.GOARCH
	if info, err := cpu.InfoWithContext(ctx); err == nil && len(info) > 0 && info[0].ModelName != "" {
		model = info[0].ModelName
	}
	options := fmt.Sprintf("-seed %d -scale %v -trials %d", b.seed, b.scale, b.trials)
	if len(b.farmFlags) > 0 {
		options += fmt.Sprintf(" -farm-flags %q", strings.Join(b.farmFlags, " "))
	}
	if b.profileDir != "" {
		options += " -profile " + b.profileDir
	}
	return fmt.Sprintf("- Hardware: %d cores of %s, %.1f GiB, Linux %s\n- Versions: %s; %s\n- Options: `%s`, with %s between trials\n",
		runtime.NumCPU(), model, float64(memory.Total)/(1<<30), kernel,
		strings.Join(versions, "; "), build.GoVersion, options, duration(settle)), nil
}
