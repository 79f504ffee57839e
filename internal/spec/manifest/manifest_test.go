package manifest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dsfarm/dsfarm/pkg/types"
)

const full = `id: logship
run_as: logs
ports: [9100, 514, 9100]
config: {level: info, ratio: 1.10}
status: {port: 9100, http: yes, path: ready, localhost_only: true, command: [test, -f, ready]}
termination_grace_period: 30
readonly: true
artifact_registry: https://registry.example
node_requirements: {os: linux}
min_health_percentage: 80
launchables:
  side:
    launchable_type: hoist
    location: https://artifacts.example/side.tar.gz
    sha256: ABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABAB
    digest_location: https://artifacts.example/digest
    digest_signature_location: https://artifacts.example/digest.sig
    entry_points: [bin/side]
    restart_policy: never
    restart_timeout: 45s
    no_halt_on_update: true
    cgroup: {cpus: 2, memory: 1024}
  main:
    launchable_type: exec
    command: [/usr/bin/logship, -n, 07]
    env: {A: 1.10, B: yes, C: "", D: !!binary aGk=}
    cgroup: {cpus: 0.25, memory: 256M}
`

func mustParse(t *testing.T, text string) *Manifest {
	t.Helper()
	m, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return m
}

func TestParseEveryField(t *testing.T) {
	got := mustParse(t, full)
	want := &Manifest{
		Manifest: types.Manifest{
			ID: "logship", Revision: got.Revision, Text: full,
			Claims: types.Claims{Ports: []int{514, 9100}, MilliCPUs: 2250, MemoryBytes: 256<<20 + 1024},
			Needs:  []types.Feature{"exec", "hoist"},
		},
		RunAs:                  "logs",
		Config:                 []byte("level: info\nratio: 1.10\n"),
		Status:                 Status{Port: 9100, HTTP: true, Path: "/ready", LocalhostOnly: true, Command: []string{"test", "-f", "ready"}},
		TerminationGracePeriod: 30 * time.Second,
		Launchables: []Launchable{{
			ID: "main", Type: Exec, Command: []string{"/usr/bin/logship", "-n", "07"},
			Env:    map[string]string{"A": "1.10", "B": "yes", "C": "", "D": "hi"},
			Cgroup: Cgroup{MilliCPUs: 250, MemoryBytes: 256 << 20}, RestartPolicy: RestartAlways, RestartTimeout: time.Minute,
		}, {
			ID: "side", Type: Hoist, Location: "https://artifacts.example/side.tar.gz", SHA256: strings.Repeat("ab", 32),
			DigestLocation: "https://artifacts.example/digest", DigestSignatureLocation: "https://artifacts.example/digest.sig",
			EntryPoints: []string{"bin/side"}, NoHaltOnUpdate: true,
			Cgroup: Cgroup{MilliCPUs: 2000, MemoryBytes: 1024}, RestartPolicy: RestartNever, RestartTimeout: 45 * time.Second,
		}},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Manifest{}), cmpopts.IgnoreFields(Manifest{}, "Base", "Warnings")); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestAnIDAloneIsAManifest(t *testing.T) {
	m := mustParse(t, "id: a")
	if !m.Claims.IsZero() || string(m.Config) != "{}\n" || m.Status.Path != "/_status" || m.TerminationGracePeriod != time.Hour || m.Warnings != nil {
		t.Errorf("got %+v", m)
	}
}

func TestOldStatusSpellingsWinAndClaimNoPort(t *testing.T) {
	m := mustParse(t, "id: a\nstatus_port: 80\nstatus_http: true\nstatus: {port: 443, http: false}")
	if m.Status.Port != 80 || !m.Status.HTTP || !m.Claims.IsZero() {
		t.Errorf("status %+v, claims %+v", m.Status, m.Claims)
	}
}

// launchable returns a manifest whose one launchable has these fields.
func launchable(fields string) string { return "id: a\nlaunchables:\n  x: {" + fields + "}\n" }

const execFields = "launchable_type: exec, command: [run], "

func TestPodLimitsReplaceTheSumOneResourceAtATime(t *testing.T) {
	m := mustParse(t, launchable(execFields+"cgroup: {cpus: 1, memory: 1K}")+"resource_limits: {cgroup: {cpus: 3}}")
	if m.Claims.MilliCPUs != 3000 || m.Claims.MemoryBytes != 1024 {
		t.Errorf("claims = %+v", m.Claims)
	}
}

func TestMemoryUnits(t *testing.T) {
	for text, want := range map[string]int64{"100": 100, "100B": 100, "2k": 2048, "3 MB": 3 << 20, "1.5G": 3 << 29, "1tb": 1 << 40, "1e+06": 1e6} {
		if got := mustParse(t, "id: a\nresource_limits: {cgroup: {memory: "+text+"}}").Limits.MemoryBytes; got != want {
			t.Errorf("%s = %d bytes, want %d", text, got, want)
		}
	}
}

func TestUnsupportedLaunchablesParse(t *testing.T) {
	for _, c := range []struct {
		text, why string
		warnings  int
	}{
		{launchable("launchable_type: docker, image: {name: n, sha256: s}, entrypoint: [e], preStop: {exec: {command: [c]}}"), "image.sha256: cannot read", 1},
		{launchable("launchable_type: opencontainer, location: l"), "", 1},
		{launchable("launchable_type: hoist, version: {id: v, artifact_name: n, tags: {a: b}}"), "", 1},
		{launchable("launchable_type: hiost, location: l"), `"hiost"`, 1},
		{launchable("launchable_type: hoist, location: l, entry_points: [../../x]"), "outside the artifact", 1},
		{launchable(execFields + "env: {A=hunter2: x}"), "env name", 1},
		{"id: a\nlaunchables: {../x: {" + execFields + "}}", "its name", 1},
	} {
		m := mustParse(t, c.text)
		if why := m.Launchables[0].Mistake; !strings.Contains(why, c.why) || (why == "") != (c.why == "") || len(m.Warnings) != c.warnings {
			t.Errorf("%q: mistake %q, warnings %q", c.text, why, m.Warnings)
		}
	}
}

func TestWhatP2LetsPassIsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"id: a\nrunas: hunter2":                                                          `line 2: unknown field "runas"; the nearest valid name is "run_as"`,
		"id: a\nconfig: {hunter2: 1,\n hunter2: 2}":                                      "line 3: a key is repeated, so its value on line 2 is ignored",
		"id: a\nconfig: {password: !hunter2 }":                                           "leading ! as a tag",
		"id: a\n---\nid: b":                                                              "line 2: a second document starts here and is ignored",
		"id: a\nports: {http: 80}":                                                       "claims nothing",
		"id: a\nstatus_port: 010":                                                        "octal, so it is 8",
		"id: a\nstatus_port: 70000":                                                      "cannot pass its check",
		"id: a\nstatus_port: 80.5":                                                       "fraction is ignored",
		"id: a\nstatus_port: '80'":                                                       "P2 preparer cannot read",
		"id: a\nresource_limits: {cgroup: {cpus: -1}}":                                   "cpus is negative",
		launchable(execFields + "env: {A:hunter2}"):                                      "an env entry has no value",
		launchable(execFields + "restart_policy: sometimes"):                             "taken as always",
		launchable(execFields + "restart_timeout: 30"):                                   "taken as 60s",
		launchable("launchable_type: hoist, location: 'file:///a', command: hunter2 -v"): "command is ignored",
		"id: b\n" + clearsign("id: a\n"):                                                 "outside the signed message",
	} {
		m := mustParse(t, text)
		if m.ID != "a" || len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0], want) || strings.Contains(m.Warnings[0], "hunter2") {
			t.Errorf("%q: id %s, warnings %q; want one with %q", text, m.ID, m.Warnings, want)
		}
	}
}

func TestWarningsAreBounded(t *testing.T) {
	text := "id: a\n"
	for i := range 100 {
		text += fmt.Sprintf("field%d: x\n", i)
	}
	if got := len(mustParse(t, text).Warnings); got != maxWarnings+1 {
		t.Errorf("got %d warnings, want %d", got, maxWarnings+1)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                "empty",
		"pod.yaml":                                        "the manifest itself",
		"run_as: a":                                       "has no id",
		"id: a/b":                                         `line 1: id: the name "a/b" contains '/'`,
		"id: a\nports: [80,\n 0]":                         "line 3: ports: 0 is not a port",
		"id: a\nconfig: hunter2":                          "line 2: config: cannot read the value",
		"id: a\nconfig: {p: *hunter2}":                    "an alias names no anchor",
		"id: a\nconfig: {p: {{hunter2}}}":                 "{{template}}",
		"id: a\nstatus: {command: test -f x}":             "status.command: cannot read the value; write a list",
		"id: a\nlaunchables: [x]":                         "launchables: found a list",
		launchable("command: [x]"):                        "line 3: launchables.x: launchable_type is missing",
		launchable("launchable_type: exec"):               "needs a command",
		launchable("launchable_type: hoist"):              "location is missing",
		launchable(execFields + "sha256: abc"):            "launchables.x.sha256: cannot read the value; write the 64 hex digits",
		launchable(execFields + "env: [hunter2]"):         "launchables.x.env: found a list",
		launchable(execFields + "env: {A: [hunter2]}"):    "launchables.x.env: found a list",
		launchable(execFields + "cgroup: {memory: 1Gx}"):  "launchables.x.cgroup.memory",
		launchable(execFields + "cgroup: {cpus: 500MHz}"): "a number of cores",
		launchable("launchable_type: exec, command: []"):  "names no program",
		launchable("launchable_type: hoist, location: l, version: {id: v}"): "keep one",
		clearsign("id: a\nports: [0]\n"):                                    "line 5: ports",
		clearsign("id: a\n")[:60]:                                           "cut short",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: error = %v, want one with %q", text, err, want)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	text := "id: a\n#" + strings.Repeat("x", MaxBytes-len("id: a\n#"))
	mustParse(t, text)
	if _, err := Parse([]byte(text + "x")); err == nil || !strings.Contains(err.Error(), "256 KiB") {
		t.Errorf("one byte over: error = %v", err)
	}
	if _, err := fromMap(t, "id: a\nconfig: {a: "+strings.Repeat("x", MaxBytes-15)+"}"); err == nil || !strings.Contains(err.Error(), "256 KiB") {
		t.Errorf("a map that renders too large: error = %v", err)
	}
}
