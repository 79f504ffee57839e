package integration

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	gotypes "go/types"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	dsspec "github.com/dsfarm/dsfarm/pkg/ds"
	rcspec "github.com/dsfarm/dsfarm/pkg/rc"
)

const schemaPath = "../deploy/spec.schema.json"

func readShipped(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func globShipped(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

// schemaCheck returns a function that validates YAML against the schema.
func schemaCheck(t *testing.T) func(string) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		return schema.Validate(value)
	}
}

func TestSchemaAcceptsTheExamplesAndP2sSpecs(t *testing.T) {
	t.Parallel()
	check := schemaCheck(t)
	for _, path := range globShipped(t, "../examples/*.yaml") {
		if err := check(readShipped(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	var tree []struct {
		Key   string
		Value []byte
	}
	if err := json.Unmarshal([]byte(readShipped(t, "testdata/p2-tree.json")), &tree); err != nil {
		t.Fatal(err)
	}
	kinds := map[string]bool{}
	for _, entry := range tree {
		kind, _, _ := strings.Cut(entry.Key, "/")
		if kind != "daemon_sets" && kind != "replication_controllers" {
			continue
		}
		kinds[kind] = true
		// P2 keeps a manifest as a string, which the schema cannot see into.
		var record struct{ Manifest string }
		if err := json.Unmarshal(entry.Value, &record); err != nil {
			t.Fatal(err)
		}
		asMap := "node_name: a\nmanifest:\n  " + strings.ReplaceAll(record.Manifest, "\n", "\n  ")
		if strings.HasPrefix(record.Manifest, "-----") {
			asMap = string(entry.Value)
		}
		for _, text := range []string{string(entry.Value), asMap} {
			if err := check(text); err != nil {
				t.Errorf("%s: %v", entry.Key, err)
			}
		}
	}
	if len(kinds) != 2 {
		t.Errorf("P2's tree has only %v", kinds)
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	t.Parallel()
	check := schemaCheck(t)
	const base, launch = "manifest: {id: a}\nnode_name: n\n", "node_name: n\nmanifest:\n  id: a\n  launchables:\n    m: "
	const pod, program = "node_name: n\nmanifest:\n  id: a\n  ", launch + "{launchable_type: exec, command: [a], "
	sum := strings.Repeat("a", 64)
	for text, valid := range map[string]bool{
		base + `tolerations: ["*", gpu]`:           true,
		base + `tolerations: ["gpu*"]`:             false,
		base + "tolerations: [{operator: Exists}]": false,

		launch + "{launchable_type: oci, image: a, args: [1], user: 0, capabilities: [BPF], privileged: true}": true,
		launch + "{launchable_type: oci, image: {name: a, sha256: " + sum + "}, user: 'a:1'}":                  true,
		launch + "{launchable_type: oci, image: a, mounts: [{source: /, target: /host, readonly: true}]}":      true,
		launch + "{launchable_type: oci, image: a, mounts: [{source: a, target: /host}]}":                      false,
		launch + "{launchable_type: oci, image: a, preStop: [a]}":                                              false,
		launch + "{launchable_type: oci}":    false,
		launch + "{launchable_type: docker}": true,

		base + "overrides: [{when: size=big, manifest: {config: {a: 1}, run_as: null}}, {when: {az: a}, manifest: 'id: a'}]": true,
		base + "overrides: [{manifest: {run_as: a}}]":              false,
		base + "overrides: [{when: a, manifest: [a]}]":             false,
		base + "overrides: [{when: a, manifest: {}, timeout: 1m}]": false,
		base + "overrides: {when: a, manifest: {}}":                false,

		pod + "artifacts: {a: {url: 'https://a/${{ node.arch }}', sha256: {amd64: " + sum + "}, strip_components: 1}}": true,
		pod + "artifacts: {a: {url: 'file:///a', sha256: " + sum + ", format: file}}":                                  true,
		pod + "artifacts: {a: {url: 'file:///a', sha256: {x86_64: " + sum + "}}}":                                      false,
		pod + "artifacts: {a: {url: 'file:///a', sha256: abc}}":                                                        false,
		pod + "artifacts: {a: {url: 'file:///a', format: zip}}":                                                        false,
		pod + "artifacts: {a: {url: /a}}":                                                                              false,
		pod + "artifacts: {a/b: {url: 'file:///a'}}":                                                                   false,
		pod + "files: {a.cfg: text, conf.d/b: {content: text, mode: 0755}, c: {content: 1, mode: '600'}}":              true,
		pod + "files: {../a: text}":                                                                                    false,
		pod + "files: {a: {mode: 0644}}":                                                                               false,
		pod + "files: {a: {content: b, mode: rwx}}":                                                                    false,
		pod + "secrets: {a: {consul: k, refresh: 0}, b: {file: /k}, c: {vault: 'kv/a#k', refresh: 5m}}":                true,
		pod + "secrets: {a: value}":                                                                                    false,
		pod + "secrets: {a: {consul: k, file: /k}}":                                                                    false,
		pod + "secrets: {a: {file: k}}":                                                                                false,
		pod + "secrets: {a: {vault: kv/a}}":                                                                            false,
		pod + "termination_grace_period: 1m30s":                                                                        true,
		pod + "termination_grace_period: soon":                                                                         false,

		pod + "services: [{name: a-b, port: 1, tags: [a, 1], meta: {az: '${{ node.labels.az }}'}, drain_delay: 5s}]": true,
		pod + "services: [{name: a}]":                                 false,
		pod + "services: [{name: a.b, port: 1}]":                      false,
		pod + "services: [{name: a, port: 1, meta: {a.b: c}}]":        false,
		pod + "services: [{name: a, port: 1, meta: {dsfarm_pod: c}}]": false,

		pod + "status: {port: 1, tcp: true, host: '${{ node.address }}', interval: 5s, timeout: 2s, failures: 3}": true,
		pod + "status: {port: 1, host: '::1', start_period: 30s, restart_after: 1m}":                              true,
		pod + "status: {port: 1, host: 'a:1'}":                                                                    false,
		pod + "status: {port: 1, interval: 5}":                                                                    false,
		pod + "status: {port: 1, failures: 0}":                                                                    false,

		program + "preflight: [a, -c], reload: {signal: USR2}, stop_signal: sigquit}\n  init: [m]": true,
		program + "reload: {command: [a]}, cgroup: {cpus: 100m, memory: 1GiB}}":                    true,
		program + "reload: }":                            true,
		program + "reload: {}}":                          false,
		program + "reload: {signal: HUP, command: [a]}}": false,
		program + "stop_signal: 9}":                      false,
		program + "preflight: a -c}":                     false,
		program + "cgroup: {cpus: 100MHz}}":              false,
		program + "}\n  init: [m, m]":                    false,

		base + "disabled:\ntimeout: -1\nmax_removals: 0\nremoval_grace: 1h30m\ntolerations: [cordoned]":              true,
		base + "node_affinity: [gpu, {role: db}, {matchExpressions: [{key: az, operator: In, values: [a, 1]}]}]":     true,
		base + "rollout: {max_unavailable: 100%, min_ready: 0, canary: 1, promote: manual, auto_rollback: true}":     true,
		base + "replicas_desired: 0\npod_labels: {tier: 1}\nallocation_strategy: static_strategy\nreplace_after: 1m": true,
		launch + "{launchable_type: exec, command: [sleep, 5], env: {A: 1}, cgroup: {cpus: 0.5, memory: 256M}}":      true,

		"manifest: {id: a}":                    false,
		"manifest: {id: a}\nnode_selector:":    false,
		"node_name: n":                         false,
		"node_name: n\nmanifest: {id: a/b}":    false,
		base + "node_selecter: a":              false,
		base + "node_affinity: []":             false,
		base + "timeout: 30":                   false,
		base + "removal_grace: 5":              false,
		base + "max_removals: 101%":            false,
		base + "replicas_desired: -1":          false,
		base + "replace_after: 1m":             false,
		base + "rollout: {max_unavailable: 0}": false,
		base + "rollout: {promote: later}":     false,
		base + "rollout: {pause: true}":        false,

		launch + "{launchable_type: exec}":                                       false,
		launch + "{launchable_type: hoist}":                                      false,
		launch + "{launchable_type: exec, command: sleep 5}":                     false,
		launch + "{launchable_type: exec, command: [a], cgroup: {memory: 1Gig}}": false,
	} {
		spec, parserErr := dsspec.Parse("a", []byte(text))
		if parserErr == nil {
			parserErr = manifest.CheckNew(spec.Manifest.Text)
		}
		if strings.Contains(text, "replicas_desired") {
			_, parserErr = rcspec.Parse("a", []byte(text))
		}
		if schemaErr := check(text); (schemaErr == nil) != valid || (parserErr == nil) != valid {
			t.Errorf("%s\nshould be valid: %t\nschema: %v\nparser: %v", text, valid, schemaErr, parserErr)
		}
	}
}

// parserTables returns the field names of each document.Table in a package's source.
func parserTables(t *testing.T, dir string) (tables [][]string) {
	t.Helper()
	for _, path := range globShipped(t, filepath.Join("..", dir, "*.go")) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if table, ok := node.(*ast.CompositeLit); ok && table.Type != nil && gotypes.ExprString(table.Type) == "document.Table" {
				var fields []string
				for _, field := range table.Elts {
					fields = append(fields, strings.Trim(gotypes.ExprString(field.(*ast.KeyValueExpr).Key), `"`))
				}
				tables = append(tables, fields)
			}
		}
	}
	return tables
}

// schemaTables returns the field names of each object that a schema describes.
func schemaTables(value any) (tables [][]string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			tables = append(tables, schemaTables(item)...)
		}
	case map[string]any:
		if fields, ok := value["properties"].(map[string]any); ok && value["type"] != nil {
			tables = append(tables, slices.Collect(maps.Keys(fields)))
		}
		tables = append(tables, schemaTables(slices.Collect(maps.Values(value)))...)
	}
	return tables
}

func TestSchemaHasTheParsersFields(t *testing.T) {
	t.Parallel()
	var schema any
	if err := json.Unmarshal([]byte(readShipped(t, schemaPath)), &schema); err != nil {
		t.Fatal(err)
	}
	tables := slices.Concat(parserTables(t, "internal/spec"), parserTables(t, "internal/spec/manifest"))
	top := slices.IndexFunc(tables, func(fields []string) bool { return slices.Contains(fields, "node_selector") })
	tables[top] = append(tables[top], parserTables(t, "pkg/rc")[0]...)
	list := func(tables [][]string) string {
		var lines []string
		for _, fields := range tables {
			lines = append(lines, strings.Join(slices.Sorted(slices.Values(fields)), " "))
		}
		slices.Sort(lines)
		return strings.Join(lines, "\n")
	}
	if got, want := list(schemaTables(schema)), list(tables); got != want {
		t.Errorf("%s has the fields\n%s\n\nand the parser has\n%s", schemaPath, got, want)
	}
}

func TestPrometheusRulesNameMetricsThatAFarmHas(t *testing.T) {
	t.Parallel()
	metrics := regexp.MustCompile(`\bdsfarm_\w+`).FindAllString(readShipped(t, "../deploy/prometheus/rules.yml"), -1)
	if len(metrics) == 0 {
		t.Fatal("the rules name no metric")
	}
	p := newFleet(t).withPager().startFarm()
	for _, metric := range metrics {
		p.waitPage("/metrics", http.StatusOK, "# TYPE "+metric+" ")
	}
	p.waitPage("/metrics", http.StatusOK, `dsfarm_alert_failures_total{sender=`)
}

func TestSystemdUnitsUseRealFlagsAndSparePods(t *testing.T) {
	t.Parallel()
	wantText(t, readShipped(t, "../deploy/systemd/dsfarm-agent.service"), "\nKillMode=process\n", "\nOOMPolicy=continue\n")
	wantText(t, readShipped(t, "../deploy/systemd/dsfarm-pods.service"), "\nOOMPolicy=continue\n", "\nDelegate=yes\n", "\nDelegateSubgroup=keep\n")
	f := newFleet(t)
	for _, name := range []string{"agent", "farm", "move-pods"} {
		path := "../deploy/systemd/dsfarm-" + name + ".service"
		args := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=\S+ (.*?)(?: \$DSFARM_FLAGS)?$`).FindStringSubmatch(readShipped(t, path))[1])
		if output, code := f.run(append(args, "--help")...); code != 0 || !strings.Contains(output, "dsfarm "+args[0]) {
			t.Errorf("%s: dsfarm %v gives %d: %s", path, args, code, output)
		}
	}
}
