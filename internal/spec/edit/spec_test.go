package edit

import (
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parseSpec(t failer, data []byte) Spec {
	t.Helper()
	parse := parseDaemonSet
	if text, _, _ := decode(data); strings.Contains(text, "replicas_desired") {
		parse = parseController
	}
	parsed, err := parse(data)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, data)
	}
	return Spec{Value: data, Parsed: parsed, Parse: parse}
}

func parseDaemonSet(value []byte) (rc.Spec, error) {
	spec, err := ds.Parse("app", value)
	if err != nil {
		return rc.Spec{}, err
	}
	return rc.Spec{Spec: *spec}, nil
}

func parseController(value []byte) (rc.Spec, error) {
	spec, err := rc.Parse("app", value)
	if err != nil {
		return rc.Spec{}, err
	}
	return *spec, nil
}

func parseManifest(t failer, text string) *types.Manifest {
	t.Helper()
	m, err := manifest.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return &m.Manifest
}

func TestAnEditChangesOnlyItsOwnBytes(t *testing.T) {
	const (
		base   = "node_name: a\nmanifest: {id: p}\n"
		p2     = `{"id":"app","disabled":false,"manifest":"id: p\n","min_health":0,"node_selector":"a\u003e1","pod_id":"p","timeout":600000000000}`
		signed = "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nid: p\nrun_as: x\n-----BEGIN PGP SIGNATURE-----\n\nAAAA\n-----END PGP SIGNATURE-----\n"
	)
	to := func(text string) Change { return Revision(blueprint.New(*parseManifest(t, text), nil)) }
	for name, c := range map[string]struct {
		change   Change
		old, new string
	}{
		"a value beside a comment":  {Disabled(true), "disabled:   no  # for now\n" + base, "disabled:   true  # for now\n" + base},
		"a field with no value":     {Disabled(true), "disabled: # hm\n" + base, "disabled: true # hm\n" + base},
		"a missing field":           {Disabled(true), base + "# the end\n", base + "disabled: true\n# the end\n"},
		"what is so already":        {Disabled(false), base, base},
		"a namesake in the config":  {Disabled(true), "node_name: a\nmanifest:\n  id: p\n  config:\n    disabled: false\n", "node_name: a\nmanifest:\n  id: p\n  config:\n    disabled: false\ndisabled: true\n"},
		"text with no last newline": {Disabled(true), "node_name: a\nmanifest: |\n  id: p", "disabled: true\nnode_name: a\nmanifest: |\n  id: p"},
		"a merged field":            {Disabled(true), "<<: {disabled: false}\n" + base, "<<: {disabled: false}\n" + base + "disabled: true\n"},
		"UTF-16 and CRLF":           {Disabled(true), string(inUTF16(string(crlf.encode(base)))), string(crlf.encode(base + "disabled: true\n"))},
		"a missing rollout":         {Paused(true), "---\n" + base + "...\n", "---\n" + base + "rollout:\n  paused: true\n...\n"},
		"an empty rollout":          {Paused(true), "rollout:\n" + base, "rollout: {paused: true}\n" + base},
		"a rollout in braces":       {Paused(true), "rollout: {canary: 1} # one\n" + base, "rollout: {canary: 1, paused: true} # one\n" + base},
		"a rollout in lines":        {Paused(true), "rollout:\n    canary: 1 # one\n\n" + base, "rollout:\n    canary: 1 # one\n    paused: true\n\n" + base},
		"replicas":                  {Replicas(12), base + "replicas_desired: 3 # peak\n", base + "replicas_desired: 12 # peak\n"},
		"P2's flag":                 {Disabled(true), p2, strings.Replace(p2, "false", "true", 1)},
		"P2's spec, paused":         {Paused(true), p2, strings.Replace(p2, "}", `,"rollout":{"paused":true}}`, 1)},
		"P2's manifest":             {to("id: p\nrun_as: x\n"), p2, strings.Replace(p2, `id: p\n`, `id: p\nrun_as: x\n`, 1)},
		"JSON with comments": {Disabled(true),
			"{\n\t\"node_name\": \"a\", // one\n\t\"manifest\": {\"id\": \"p\"} /* two */\n}",
			"{\n\t\"node_name\": \"a\", // one\n\t\"disabled\": true,\n\t\"manifest\": {\"id\": \"p\"} /* two */\n}"},
		"a manifest keeps its comments": {to("id: p\nconfig: {v: 1.10, on: 'yes'}\nports: [80]\n"),
			"node_name: a\nmanifest:\n  id: p # the pod\n  run_as: x\n  config:\n    v: 2 # the version\n",
			"node_name: a\nmanifest:\n  id: p # the pod\n  config:\n    v: 1.10 # the version\n    \"on\": \"yes\"\n  ports: [80]\n"},
		"a manifest in a block of text": {to("id: p\n# why\nrun_as: x\n"),
			"manifest: |\n    id: p\n# next\nnode_name: a\n", "manifest: |\n  id: p\n  # why\n  run_as: x\n# next\nnode_name: a\n"},
		"a signature survives": {to(signed), base, "node_name: a\nmanifest: |" + indented(signed, "  ") + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.change(parseSpec(t, []byte(c.old)))
			if err != nil || string(got) != c.new {
				t.Errorf("got %v and:\n%s\nwant:\n%s", err, got, c.new)
			}
		})
	}
}

func TestAnEditThatWouldReachTheManifestIsRefused(t *testing.T) {
	set := parseSpec(t, []byte("replicas_desired: &n 3\nnode_name: a\nmanifest: {id: p, config: {peers: *n}}\n"))
	if got, err := Replicas(4)(set); err == nil || !strings.Contains(err.Error(), "anchor") {
		t.Errorf("got %v and:\n%s", err, got)
	}
}
