package pods

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// rereader copies its file and its config to loaded, at its start and at each HUP.
const rereader = `cd "$POD_HOME"; load() { cat "$FILE" "$CONFIG_PATH" > loading; mv loading loaded; }; trap load HUP; ` +
	`sh -c 'trap "echo > child-signalled" HUP; while :; do sleep 0.1; done' & load; while :; do sleep 0.1; done`

func (k kind) reloadable(fields, reload string, version int, more ...string) string {
	return k.podWith(fields, append([]string{
		`    env: {FILE: "${{ files.conf }}"}`, "    reload: " + reload,
		fmt.Sprintf(`files: {conf: "file %d\n"}`, version), fmt.Sprintf("config: {v: %d}", version),
	}, more...)...)
}

func loaded(version int) string { return fmt.Sprintf("file %d\nv: %[1]d\n", version) }

func testReloadBySignal(t *testing.T, k kind) {
	n := startNode(t, Config{})
	fields := k.running(t, rereader)
	pod := func(version int) string {
		return k.reloadable(fields, "{signal: HUP}", version, `status: {command: [sh, -c, 'cat "$0" "$CONFIG_PATH" | cmp - "$POD_HOME/loaded"', "${{ files.conf }}"]}`)
	}
	first := n.run(pod(1))
	for _, version := range []int{2, 1} {
		s := n.run(pod(version))
		if got := read(n.home("loaded")); got != loaded(version) || !slices.Equal(s.PIDs, first.PIDs) || s.Installed != pod(version) {
			t.Errorf("it passes with %q loaded, as %+v, after %+v", got, s, first)
		}
		n.stop()
		n.start()
	}
	if read(n.home("child-signalled")) != "" {
		t.Error("the signal reached a child")
	}
}

func testReloadByCommand(t *testing.T, k kind) {
	n := startNode(t, Config{})
	fields := k.running(t, idle)
	const command = `{command: [sh, -c, 'grep -v 2 "$FILE" > "$POD_HOME/loaded" || { echo not that; exit 4; }']}`
	first := n.run(k.reloadable(fields, command, 1))
	s := n.awaitHealth(n.ensure(k.reloadable(fields, command, 2)), nodeinfo.Critical)
	wantContains(t, s.Message, "launchable main: reload exited with status 4; last output: not that")
	if s.Installed != first.Installed {
		t.Errorf("installed: %s", s.Installed)
	}
	s = n.run(k.reloadable(fields, command, 3))
	if got := read(n.home("loaded")); got != "file 3\n" || !slices.Equal(s.PIDs, first.PIDs) {
		t.Errorf("it passes with %q loaded, as %+v, after %+v", got, s, first)
	}
}

func TestReloadedRevisionNeverPassesOnTheOldCheck(t *testing.T) {
	t.Parallel()
	n, k := startNode(t, quick), kinds[0]
	pod := func(version int) string {
		return k.reloadable(k.running(t, rereader), "{signal: HUP}", version, `status: {command: [grep, -q, "file 1", "${{ files.conf }}"]}`)
	}
	n.run(pod(1))
	m := n.ensure(pod(2))
	n.awaitHealth(m, nodeinfo.Critical)
	for _, s := range n.history() {
		if s.HealthRevision == m.Revision && s.Health == nodeinfo.Passing {
			t.Errorf("status %+v", s)
		}
	}
}

func TestReloadIsFinishedByTheNextAgent(t *testing.T) {
	t.Parallel()
	n, k := startNode(t, Config{}), kinds[0]
	pod := func(version int) string {
		const command = `{command: [sh, -c, 'echo $$ >> begun; until [ -e allowed ]; do sleep 0.1; done; cp "$FILE" loaded']}`
		return k.reloadable(k.running(t, idle), command, version)
	}
	first := n.run(pod(1))
	n.stop()
	killAgent := startAgent(t, n.cfg.Root, pod(2))
	command := readPID(t, n.home("begun"))
	killAgent()
	// As if the swap had not got so far either.
	must(t, os.WriteFile(n.liveFile("conf"), []byte("file 1\n"), 0o644))

	n.start()
	testrig.Eventually(t, "the command to run again", func() bool { return strings.Count(read(n.home("begun")), "\n") == 2 })
	if s := n.Pods()[0]; s.HealthRevision != first.HealthRevision || s.Health != nodeinfo.Passing {
		t.Errorf("halfway: %+v", s)
	}
	must(t, os.WriteFile(n.home("allowed"), nil, 0o644))
	s := n.awaitHealth(parse(t, pod(2)), nodeinfo.Passing)
	if got := read(n.home("loaded")); got != "file 2\n" || !slices.Equal(s.PIDs, first.PIDs) || alive(command) {
		t.Errorf("it passes with %q loaded, as %+v, after %+v", got, s, first)
	}
}

func TestCanReload(t *testing.T) {
	t.Parallel()
	const (
		setup = "id: p\ninit: [setup]\nlaunchables:\n  setup: {launchable_type: exec, command: [setup]}\n"
		base  = setup + `  main: {launchable_type: exec, command: [run, "${{ config.flag }}"], env: {E: "${{ node.labels.e }}"}, reload: {signal: HUP}}` + "\n"
		rest  = `artifacts: {a: {url: "https://example.test/${{ node.labels.url }}"}}` + "\n"
		usual = base + rest + "config: {flag: a}\n"
	)
	prepared := func(text string, values manifest.Values) *release {
		labels := map[string]string{"e": "", "url": ""}
		maps.Copy(labels, values.Labels)
		values.Labels = labels
		m, err := parse(t, values.Before(text)).Resolve(func(name lookup.Name) (string, error) { return name.String(), nil })
		must(t, err)
		r := &release{Manifest: storedManifest{m}, Phase: running}
		for _, l := range m.Launchables {
			r.add(&process{Name: l.ID, Launchable: l.ID, history: history{State: map[bool]processState{false: steady, true: finished}[l.ID == "setup"]}})
		}
		return r
	}
	label := func(key string) manifest.Values { return manifest.Values{Labels: map[string]string{key: "new"}} }
	withSidecar := base + "  side: {launchable_type: exec, command: [side]}\n" + rest + "config: {flag: a}\n"
	for name, c := range map[string]struct {
		old, next string
		values    manifest.Values
		change    func(old *release)
		want      bool
	}{
		"a file":                     {next: usual + "files: {f: text}", want: true},
		"config":                     {next: base + rest + "config: {flag: a, more: b}", want: true},
		"a secret":                   {next: usual + "secrets: {s: {file: /key}}", want: true},
		"a turn":                     {values: manifest.Values{Turn: "t"}, want: true},
		"a label":                    {values: label("az"), want: true},
		"an unfinished reload":       {change: func(old *release) { old.Phase = reloading }, want: true},
		"config in the command":      {next: base + rest + "config: {flag: b}"},
		"a label in env":             {values: label("e")},
		"a label in a URL":           {values: label("url")},
		"any other field":            {next: usual + "restarted_at: noon"},
		"a launchable that cannot":   {old: withSidecar, next: withSidecar + "files: {f: text}"},
		"nothing but init":           {old: setup, next: setup + "files: {f: text}"},
		"another user":               {change: func(old *release) { old.User.Groups = []uint32{7} }},
		"another install":            {change: func(old *release) { old.Installs = map[string]string{"main": "x"} }},
		"an artifact fetched afresh": {change: func(old *release) { old.Artifacts = map[string]string{"a": "x"} }},
		"a process that is down":     {change: func(old *release) { old.Processes[0].State = exited }},
		"a process that is new":      {change: func(old *release) { old.Processes[0].State = settling }},
		"a stop that has begun":      {change: func(old *release) { old.Phase = disabling }},
		"an earlier agent's release": {change: func(old *release) { old.noteSource() }},
	} {
		old, next := prepared(cmp.Or(c.old, usual), manifest.Values{}), prepared(cmp.Or(c.next, usual), c.values)
		if c.change != nil {
			c.change(old)
		}
		if got := canReload(old, next); got != c.want {
			t.Errorf("with %s: %v", name, got)
		}
	}
}
