//go:build linux

package ocidriver

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dsfarm/dsfarm/internal/agent/image"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

func launchable(t *testing.T, fields string) driver.Launchable {
	t.Helper()
	m, err := manifest.Parse([]byte("id: p\nlaunchables: {main: {launchable_type: oci, image: registry.example/app, " + fields + "}}"))
	if err != nil || m.Refusal != nil {
		t.Fatal(err, m.Refusal)
	}
	l := driver.Launchable{Launchable: &m.Launchables[0], Home: "/var/lib/d/pods/p", Reads: []string{"/var/lib/d/files/p"}}
	l.Variables = driver.Variables{"PATH": "/agent", "HOME": l.Home, "USER": "root", "POD_ID": "p"}
	for name, value := range l.Env {
		l.Variables[name] = value
	}
	return l
}

func configOf(t *testing.T, fields string, change func(*plan)) *specs.Spec {
	t.Helper()
	p, err := planFor(launchable(t, fields), image.Image{Cmd: []string{"run"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	p.Host = host{Capabilities: []manifest.Capability{"CHOWN", "NET_RAW", "SYS_ADMIN", "SYS_TIME"}, NameFiles: []string{"/etc/hosts"}}
	if change != nil {
		change(&p)
	}
	config, err := p.config()
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func want(t *testing.T, what string, got any, text string) {
	t.Helper()
	if fmt.Sprint(got) != text {
		t.Errorf("%s: got %v, want %s", what, got, text)
	}
}

func allows(config *specs.Spec, call string) bool {
	return slices.ContainsFunc(config.Linux.Seccomp.Syscalls, func(s specs.LinuxSyscall) bool {
		return s.Action == specs.ActAllow && slices.Contains(s.Names, call)
	})
}

func TestTheDefaultIsConfinedOnTheHostsNetwork(t *testing.T) {
	config := configOf(t, "", nil)
	want(t, "namespaces", config.Linux.Namespaces, "[{mount } {ipc } {uts } {pid }]")
	want(t, "capabilities", *config.Process.Capabilities, "{[CAP_CHOWN] [CAP_CHOWN] [] [CAP_CHOWN] []}")
	if !config.Process.NoNewPrivileges || allows(config, "mount") || !allows(config, "read") || config.Linux.Resources.Devices[0].Allow ||
		!slices.Contains(config.Linux.MaskedPaths, "/proc/kcore") || !slices.Contains(config.Linux.ReadonlyPaths, "/proc/sys") {
		t.Errorf("config %+v", config.Linux)
	}
	for _, m := range config.Mounts {
		if m.Type == "bind" && slices.Contains(m.Options, "ro") == (m.Source == "/var/lib/d/pods/p") {
			t.Errorf("mount %+v", m)
		}
	}
}

func TestPrivilegesThatAreAskedFor(t *testing.T) {
	added := configOf(t, "capabilities: [SYS_ADMIN], host_pid: true, readonly_root: true", func(p *plan) { p.User.UID, p.Cgroup = 7, "/a" })
	want(t, "capabilities", *added.Process.Capabilities, "{[CAP_CHOWN CAP_SYS_ADMIN] [CAP_SYS_ADMIN] [CAP_SYS_ADMIN] [CAP_SYS_ADMIN] [CAP_SYS_ADMIN]}")
	want(t, "namespaces", added.Linux.Namespaces, "[{mount } {ipc } {uts } {cgroup }]")
	if !allows(added, "mount") || !added.Root.Readonly || added.Linux.CgroupsPath != "/a" {
		t.Errorf("config %+v", added.Linux)
	}
	all := configOf(t, "privileged: true", nil)
	want(t, "privileged", all.Process.Capabilities.Effective, "[CAP_CHOWN CAP_NET_RAW CAP_SYS_ADMIN CAP_SYS_TIME]")
	if all.Linux.Seccomp != nil || all.Linux.MaskedPaths != nil || all.Process.NoNewPrivileges || !all.Linux.Resources.Devices[0].Allow {
		t.Errorf("config %+v", all.Linux)
	}
	_, err := plan{Container: manifest.Container{Capabilities: []manifest.Capability{"BPF"}}}.config()
	if !strings.Contains(fmt.Sprint(err), "lacks the capability BPF") {
		t.Errorf("a capability that the agent lacks: %v", err)
	}
}

func TestRootlessMapsRootToTheAgentsUser(t *testing.T) {
	config := configOf(t, "", func(p *plan) {
		p.User, p.Host.Rootless, p.Host.UID, p.Host.GID = driver.Account{UID: 7, GID: 8, Groups: []uint32{9}}, true, 1000, 1001
	})
	want(t, "mappings", []any{config.Linux.UIDMappings, config.Linux.GIDMappings, config.Process.User.UID, config.Process.User.AdditionalGids}, "[[{0 1000 1}] [{0 1001 1}] 0 []]")
	if config.Linux.Resources != nil || !slices.Contains(config.Linux.Namespaces, specs.LinuxNamespace{Type: "user"}) {
		t.Errorf("config %+v", config.Linux)
	}
}

func TestMountsHideNoneOfThePodsAndPassNothingBack(t *testing.T) {
	config := configOf(t, "mounts: [{source: /a, target: /var/lib/x/y/z/deep}, {source: /b, target: /var/lib, readonly: true}, "+
		"{source: /dev, target: /dev}, {source: /c, target: /etc}]", nil)
	var targets []string
	for _, m := range config.Mounts {
		targets = append(targets, m.Destination)
		if m.Type == "bind" && !slices.Contains(m.Options, "rslave") || slices.Contains(m.Options, "rro") != (m.Source == "/b") {
			t.Errorf("mount %+v", m)
		}
	}
	want(t, "targets", targets, "[/proc /sys /dev /etc /var/lib /var/lib/d/pods/p /var/lib/d/files/p /var/lib/x/y/z/deep]")
}

func TestTheManifestWinsOverTheImage(t *testing.T) {
	img := image.Image{Entrypoint: []string{"entry"}, Cmd: []string{"cmd"}, Env: []string{"PATH=/image", "A=image", "POD_ID=image", "odd"}, StopSignal: "SIGQUIT"}
	for fields, args := range map[string]string{
		"": "[entry cmd]", "args: [a]": "[entry a]", "command: [c]": "[c]", "command: [c], args: [a]": "[c a]",
	} {
		want(t, fields, arguments(launchable(t, fields), img), args)
	}
	for fields, text := range map[string]string{
		"": "[A=image ENTRY_POINT=entry LAUNCHABLE_ROOT=/ PATH=/image POD_ID=p] SIGQUIT",
		"env: {A: own, PATH: /own, HOME: /h}, stop_signal: INT": "[A=own ENTRY_POINT=entry HOME=/h LAUNCHABLE_ROOT=/ PATH=/own POD_ID=p] INT",
	} {
		p, _ := planFor(launchable(t, fields), img, nil)
		want(t, fields, fmt.Sprint(p.Env, " ", p.StopSignal), text)
	}
	for text, signal := range map[string]syscall.Signal{"": 15, "SIGQUIT": 3, "int": 2, "37": 37, "0": 15, "what": 15} {
		want(t, text, parseSignal(text), signal.String())
	}
}

func TestChooseUser(t *testing.T) {
	const passwd, group = "app:x:10:11::/:/bin/sh\r\n", "more:x:12:app\r\n"
	for _, c := range []struct {
		fields, imageUser string
		hasRunAs, isP2s   bool
		want              string
	}{
		{want: "0 0 []"},
		{imageUser: "root", want: "0 0 []"},
		{imageUser: "app", want: "10 11 [12]"},
		{imageUser: "app", hasRunAs: true, want: "5 6 []"},
		{imageUser: "app", isP2s: true, want: "5 6 []"},
		{fields: "user: '20:more'", imageUser: "app", hasRunAs: true, want: "20 12 []"},
	} {
		l := launchable(t, c.fields)
		l.User, l.HasRunAs = driver.Account{UID: 5, GID: 6}, c.hasRunAs
		if c.isP2s {
			l.Type = manifest.Docker
		}
		user, err := chooseUser(l, c.imageUser, passwd, group)
		want(t, fmt.Sprintf("%+v, %v", c, err), fmt.Sprint(user.UID, user.GID, user.Groups), c.want)
	}
}
