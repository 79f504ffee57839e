package manifest

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var proxy = `id: proxy
config: {threads: 2, build: "2.6 rc/1", a.b: {list: [x, y]}, loop: "${{ secrets.key }}"}
artifacts:
  dist: {url: "https://a.example/${{ config.build }}-${{ node.arch }}.tgz", sha256: {arm64: ` + strings.Repeat("a", 64) + `}}
files:
  conf.d/proxy.cfg: "zone ${{ node.labels.az }} ${{ config.a.b.list.1 }} ${{ config.loop }}"
  key.cfg: {content: "key ${{ secrets.key }}", mode: 600}
secrets:
  key: {vault: "kv/edge#key"}
init: [setup]
launchables:
  main:
    launchable_type: exec
    command: ["${{ artifacts.dist }}/proxy", "-f ${{ files.conf.d }}", "$${{ node.name }}"]
    env: {KEY: "${{ secrets.key }}"}
    preflight: [check, "${{ secret_files.key }}"]
    reload: {signal: sigusr2}
    stop_signal: QUIT
  setup: {launchable_type: exec, command: [setup]}
`

func spelledOut(name lookup.Name) (string, error) { return "<" + name.String() + ">", nil }

func TestResolvePutsEachValueInOnce(t *testing.T) {
	m, err := Parse([]byte(Values{Labels: map[string]string{"az": "a b"}}.Before(proxy)))
	if err != nil || m.Warnings != nil {
		t.Fatal(err, m.Warnings)
	}
	r, err := m.Resolve(spelledOut)
	if err != nil {
		t.Fatal(err)
	}
	l := r.Launchables[0]
	got := slices.Concat([]string{r.Artifacts[0].URL, r.Files[0].Content, r.Files[1].Content, l.Env["KEY"]}, l.Command, l.Preflight)
	want := []string{
		"https://a.example/2.6%20rc%2F1-%3Cnode.arch%3E.tgz", "zone a b y ${{ secrets.key }}", "key <secrets.key>", "<secrets.key>",
		"<artifacts.dist>/proxy", "-f <files.conf.d>", "${{ node.name }}", "check", "<secret_files.key>",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if again, _ := Parse([]byte(m.Text)); !reflect.DeepEqual(again, m) {
		t.Error("Resolve changed the manifest that it copied")
	}
	if r.Files[0].Secret || !r.Files[1].Secret || r.Files[1].Mode != 0o600 || l.Reload.Signal != "USR2" {
		t.Errorf("read %+v and %+v", r.Files, l.Reload)
	}
	needs := []types.Feature{"exec", "pod/artifacts", "pod/files", "pod/init", "pod/lookups", "pod/preflight", "pod/reload", "pod/secrets", "pod/stop_signal"}
	if !slices.Equal(m.Needs, needs) || !slices.Equal(m.Labels, []string{"az"}) || !slices.Equal(m.Arches, []Arch{"arm64"}) {
		t.Errorf("it needs %v, the labels %v and one of %v", m.Needs, m.Labels, m.Arches)
	}
}

func TestEachNodesValuesMakeARevisionOfTheirOwn(t *testing.T) {
	base, _ := Parse([]byte(proxy))
	if _, err := base.Resolve(spelledOut); err == nil || !strings.Contains(err.Error(), "no value for node.labels.az") {
		t.Errorf("with no values, Resolve gave %v", err)
	}
	seen := map[types.Revision]bool{}
	for _, v := range []Values{{}, {Turn: "1"}, {Turn: "2"}, {Labels: map[string]string{"az": "a\nid: x"}}, {Labels: map[string]string{"az": ""}}} {
		m, err := Parse([]byte(v.Before(proxy)))
		if err != nil || !reflect.DeepEqual(m.Values, v) || m.Base != base.Revision || m.Revision != v.Revision(base.Revision) || seen[m.Revision] {
			t.Fatalf("%+v gave %+v, %v", v, m, err)
		}
		seen[m.Revision] = true
	}
}

func TestAMalformedNewFieldIsRefusedWhenNewAndIgnoredWhenHeld(t *testing.T) {
	const sleep = "launchables: {m: {launchable_type: exec, command: [sleep"
	for text, want := range map[string]string{
		sleep + `, "${{ files.x }}"]}}`:                                  "launchables.m.command: files.x is not declared",
		sleep + `, "${{ config.a }}"]}}` + "\nconfig: {a: [1]}":          "is a map or a list",
		sleep + `, "${{ secrets.s }}"]}}` + "\nsecrets: {s: {file: /s}}": "pass secret_files.s",
		sleep + "], reload: HUP}}":                                       "{signal: HUP}",
		sleep + "], stop_signal: 3}}":                                    "a signal's name",
		sleep + "], preflight: check}}":                                  "a list of the program",
		sleep + "]}}\ninit: [n]":                                         `no launchable "n"`,
		"files: {../x: a}":                                               "relative path",
		"files: {a: x, a/b: y}":                                          "both a file and the folder",
		"files: {a: {content: x, mode: 4755}}":                           "files.a.mode",
		"files: {a: {server: hush}}":                                     "goes after a |",
		"secrets: {s: hush}":                                             "never the value",
		"secrets: {s: {vault: kv/hush}}":                                 "a path and a field",
		"secrets: {s: {file: /a, consul: b}}":                            "one place",
		"secrets: {s: {consul: a/../b}}":                                 "no empty",
		"artifacts: {a: {url: /hush.tgz}}":                               "https://",
		"artifacts: {a: {url: 'file:///a', sha256: {x86_64: b}}}":        "amd64 for x86_64",
		"artifacts: [a]":                                                 "artifacts",
	} {
		m, err := Parse([]byte("id: p\n" + text))
		if err != nil || m.Refusal == nil || !strings.Contains(m.Refusal.Error(), want) || strings.Contains(m.Refusal.Error(), "hush") {
			t.Errorf("%s\ngave %v and %+v, want a refusal with %q", text, err, m, want)
		} else if slices.ContainsFunc(m.Needs, func(f types.Feature) bool { return f != "exec" && f != "pod/secrets" }) {
			t.Errorf("%s\nstill needs %v", text, m.Needs)
		}
	}
}
