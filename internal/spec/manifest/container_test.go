package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var (
	someSum   = strings.Repeat("ab", 32)
	ociFixed  = "launchable_type: oci, image: 'registry.example/app@sha256:" + someSum + "', "
	someFiles = "files: {etc/a.conf: x}\nsecrets: {key: {file: /key}}\n"
)

func namesAsPaths(name lookup.Name) (string, error) { return "/" + name.String(), nil }

func TestAContainersFieldsAreReadAndResolved(t *testing.T) {
	m := mustParse(t, someFiles+launchable(`launchable_type: oci, image: "registry.example:5000/app:1.2@sha256:`+strings.ToUpper(someSum)+`",
      command: [/bin/app, "${{ node.name }}"], args: [-c, "${{ files.etc/a.conf }}"], env: {KEY: "${{ secrets.key }}"},
      mounts: [{source: /, target: /host/, readonly: true}, {source: "${{ files.etc }}", target: /etc/app}],
      capabilities: [sys_time, CAP_BPF, SYS_TIME], privileged: true, host_pid: true, readonly_root: true, user: "65534:nogroup",
      preStop: {exec: {command: [/bin/leave, "${{ node.name }}"]}}`))
	resolved, err := m.Resolve(namesAsPaths)
	if err != nil || m.Warnings != nil {
		t.Fatal(err, m.Warnings)
	}
	l := resolved.Launchables[0]
	want := Container{
		Image: Image{"registry.example:5000/app:1.2", "sha256:" + someSum}, Args: []string{"-c", "/files.etc/a.conf"},
		Mounts:       []Mount{{"/", "/host", true}, {"/files.etc", "/etc/app", false}},
		Capabilities: []Capability{"BPF", "SYS_TIME"}, Privileged: true, HostPID: true, ReadonlyRoot: true,
		User: User{"65534", "nogroup"}, PreStop: []string{"/bin/leave", "/node.name"},
	}
	if diff := cmp.Diff(want, l.Container); diff != "" || l.Command[1] != "/node.name" || l.Env["KEY"] != "/secrets.key" {
		t.Errorf("command %q, env %q, container (-want +got)\n%s", l.Command, l.Env, diff)
	}
	if source := m.Launchables[0].Container.Mounts[1].Source; source != "${{ files.etc }}" {
		t.Errorf("resolving changed the original's mount to %s", source)
	}
	if diff := cmp.Diff([]types.Feature{"oci", "pod/files", "pod/lookups", "pod/secrets"}, m.Needs); diff != "" {
		t.Errorf("needs (-want +got)\n%s", diff)
	}
	if shown, err := m.Show(namesAsPaths); err != nil || !strings.Contains(string(shown), "source: /files.etc\n") || strings.Contains(string(shown), "${{") {
		t.Errorf("shown as %s, %v", shown, err)
	}
}

func TestP2sDockerLaunchableIsReadIntoTheSameFields(t *testing.T) {
	m := mustParse(t, launchable("launchable_type: docker, image: {name: registry.example/app, sha256: "+someSum+"}, entrypoint: [/bin/app, -v], "+
		"postStart: {exec: {command: [join]}}, preStop: {exec: {command: [leave]}}, privileged: true"))
	l := m.Launchables[0]
	want := Container{Image: Image{"registry.example/app", "sha256:" + someSum}, PostStart: []string{"join"}, PreStop: []string{"leave"}}
	if diff := cmp.Diff(want, l.Container); diff != "" || fmt.Sprint(l.Command) != "[/bin/app -v]" || l.Mistake != "" {
		t.Errorf("command %q, mistake %q, container (-want +got)\n%s", l.Command, l.Mistake, diff)
	}
	if len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0], "ignores privileged") {
		t.Errorf("warnings = %q", m.Warnings)
	}
	if odd := mustParse(t, launchable("launchable_type: docker, image: [what]")); odd.Refusal != nil || odd.Launchables[0].Mistake == "" {
		t.Errorf("a docker launchable that only P2 may understand gave %v and %q", odd.Refusal, odd.Launchables[0].Mistake)
	}
}

func TestAMalformedContainerIsRefusedAndNeverRun(t *testing.T) {
	const oci = "launchable_type: oci, "
	mounting := func(fields string) string { return ociFixed + "mounts: [{" + fields + "}]" }
	for fields, want := range map[string]string{
		oci:                                         "image: it is missing",
		oci + "image: Registry.example/App":         "image: this is no image's reference",
		oci + "image: 'app:'":                       "image: this is no image's reference",
		oci + "image: ''":                           "image: this is no image's reference",
		oci + "image: 'https://r.example/app'":      "no scheme",
		oci + "image: 'me:hunter2@r.example/app'":   "is no digest",
		oci + "image: 'app:${{ node.arch }}'":       "takes no look-up",
		oci + "image: " + strings.Repeat("a", 513):  "limit of 512 bytes",
		oci + "image: {sha256: " + someSum + "}":    "name is missing",
		ociFixed + "command: run -v":                "command: cannot read the value; write a list",
		ociFixed + "args: -v":                       "args: cannot read the value; write a list",
		ociFixed + "capabilities: [SYS_TIM]":        `capabilities: "SYS_TIM" is no capability`,
		ociFixed + "capabilities: {add: [BPF]}":     "a list of those to add",
		ociFixed + "privileged: very":               "privileged: cannot read the value; write true or false",
		ociFixed + "user: -1":                       "user: cannot read the value",
		ociFixed + "user: '1:'":                     "user: cannot read the value",
		ociFixed + "user: 4294967295":               "user: cannot read the value",
		ociFixed + "preStop: [leave]":               "preStop: found a list",
		ociFixed + "mounts: ['/a:/b']":              "each mount as",
		mounting("source: /a"):                      "give both",
		mounting("source: a, target: /a"):           "mounts.source: cannot read the value; write an absolute path",
		mounting("source: /a, target: /b/.."):       "other than /",
		mounting("source: /a, target: /a, ro: yes"): `unknown field "ro"`,

		mounting("source: '${{ node.name }}/a', target: /a"):                  "does not give an absolute path",
		mounting("source: /a, target: '/${{ node.name }}'"):                   "takes no look-up",
		mounting("source: /a, target: /a}, {source: /b, target: /a/"):         "two mounts have the target",
		mounting("target: /a, source: /" + strings.Repeat("a", maxPathBytes)): "limit of 4095 bytes",
		ociFixed + "mounts: [" + strings.Repeat("{}, ", maxMounts+1) + "]":    "the limit is 128",
	} {
		m := mustParse(t, launchable(fields))
		if got := fmt.Sprint(m.Refusal); !strings.HasPrefix(got, "launchables.x.") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") ||
			m.Launchables[0].Mistake == "" || len(m.Warnings) != 1 {
			t.Errorf("%.100s: refusal %v, mistake %q, warnings %q; want %q", fields, m.Refusal, m.Launchables[0].Mistake, m.Warnings, want)
		}
	}
	for _, fields := range []string{ociFixed + "args: ['${{ secrets.key }}']", mounting("source: '/${{ secrets.key }}', target: /a")} {
		if m := mustParse(t, someFiles+launchable(fields)); !strings.Contains(fmt.Sprint(m.Refusal), "seen by every user") {
			t.Errorf("%s: refusal = %v", fields, m.Refusal)
		}
	}
}

func TestWhatHasNoDigestIsNamed(t *testing.T) {
	m := mustParse(t, `id: a
artifacts: {loose: {url: "file:///a"}, fixed: {url: "file:///b", sha256: {amd64: `+someSum+`}}}
launchables:
  a: {`+ociFixed+`}
  b: {launchable_type: oci, image: "registry.example/app:1.2"}
  c: {launchable_type: docker, image: {name: registry.example/app}}
  d: {launchable_type: hoist, location: "file:///d"}
  e: {launchable_type: hoist, location: "file:///e", sha256: `+someSum+`}
  f: {`+execFields+`}`)
	if diff := cmp.Diff([]string{"artifacts.loose", "launchables.b.image", "launchables.c.image", "launchables.d.location"}, m.Unpinned()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
	if all := strings.Join(m.Warnings, "\n"); strings.Count(all, "apply --pin") != 2 || m.Refusal != nil {
		t.Errorf("warnings %s, refusal %v", all, m.Refusal)
	}
}

func TestAMountOfOneFileRulesOutAReload(t *testing.T) {
	for source, reloads := range map[string]bool{
		"/etc/app": true, "${{ files.etc }}": true,
		"${{ files.etc/a.conf }}": false, "${{ files.etc }}/a.conf": false, "${{ secret_files.key }}": false,
	} {
		m := mustParse(t, someFiles+launchable(ociFixed+"reload: {signal: HUP}, mounts: [{target: /a, source: '"+source+"'}]"))
		if got := !m.Launchables[0].Reload.IsZero(); got != reloads || (m.Warnings == nil) != reloads || m.Refusal != nil {
			t.Errorf("%s: reloads = %t, warnings %q", source, got, m.Warnings)
		}
	}
}

func TestConfigThatReachesAContainersArgumentsOrMountsStartsAnother(t *testing.T) {
	for fields, alike := range map[string]bool{
		"": true, "args: ['${{ config.dir }}']": false, "mounts: [{source: '${{ config.dir }}', target: /a}]": false,
	} {
		with := func(dir string) *Manifest {
			m, err := mustParse(t, launchable(ociFixed+fields)+"config: {dir: "+dir+"}").Resolve(namesAsPaths)
			if err != nil || m.Refusal != nil {
				t.Fatal(err, m.Refusal)
			}
			return m
		}
		if got := with("/a").StartsLike(with("/b")); got != alike {
			t.Errorf("%q: StartsLike = %t", fields, got)
		}
	}
}
