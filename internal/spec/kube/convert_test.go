package kube_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/kube"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shipper is a DaemonSet and its ConfigMap, with most of what is carried over.
func shipper() (objects []any, text string) {
	text = string(must(os.ReadFile("testdata/shipper.yaml")))
	for doc := range strings.SplitSeq(text, "\n---\n") {
		var object any
		must(0, yaml.Unmarshal([]byte(doc), &object))
		objects = append(objects, object)
	}
	return objects, text
}

func asJSON(value any) string { return string(must(json.MarshalIndent(value, "", "\t"))) }

func TestTheOutputIsForAPersonToKeep(t *testing.T) {
	_, text := shipper()
	r := convert(t, text)
	r.equal(string(r.converted.Text), string(must(os.ReadFile("testdata/shipper.spec.yaml"))))
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	objects, text := shipper()
	want := convert(t, text).spec.Manifest.Revision
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": objects}
	for name, saved := range map[string]string{
		"a chart's output":  "---\n# Source: empty.yaml\n---\n" + text + "---\n...\n",
		"Windows":           "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":            must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"a List":            string(must(yaml.Marshal(list))),
		"a List in JSON":    asJSON(list),
		"an array":          asJSON(objects),
		"a stream of JSON":  asJSON(objects[0]) + "\n" + asJSON(objects[1]),
		"documents of JSON": asJSON(objects[0]) + "\n---\n" + asJSON(objects[1]),
	} {
		if got := convert(t, saved).spec.Manifest.Revision; got != want {
			t.Errorf("%s gives the revision %s, want %s", name, got, want)
		}
	}
	convert(t, "{kind: DaemonSetList, items: [{metadata: {name: a}, spec: {template: {spec: {containers: [{name: a, image: a}]}}}}]}")
}

func TestSeveralDaemonSetsAndSeveralFiles(t *testing.T) {
	one := withContainer("envFrom: [{configMapRef: {name: c}}],")
	files := []kube.File{
		{Data: []byte(one + "---\n" + strings.Replace(one, "ops", "dev", 1) + "---\n" + strings.Replace(one, "name: app", "name: other", 1))},
		{Data: []byte(beside("ConfigMap", "c", "data: {A: a}"))},
	}
	var got []string
	for _, spec := range must(kube.Convert(files, "")) {
		got = append(got, string(spec.ID)+" "+readBack(t, spec).main().Env["A"])
	}
	if fmt.Sprint(got) != "[ops-app a dev-app a other a]" {
		t.Errorf("got %q", got)
	}
	if specs := must(kube.Convert(files, "dev-app")); len(specs) != 1 || specs[0].ID != "dev-app" {
		t.Errorf("choosing one gave %v", specs)
	}
	if _, err := kube.Convert(files, "app"); !strings.Contains(fmt.Sprint(err), "choose one of ops-app, dev-app, other") {
		t.Errorf("choosing none gave %v", err)
	}
}

// maps returns every map in a tree, by the path of its keys.
func maps(value any, path string, found map[string]map[string]any) map[string]map[string]any {
	switch value := value.(type) {
	case map[string]any:
		found[path] = value
		for key, member := range value {
			maps(member, path+"."+key, found)
		}
	case []any:
		for i, item := range value {
			maps(item, fmt.Sprint(path, ".", i), found)
		}
	}
	return found
}

func TestAnUnknownFieldIsNamedWhereverItIs(t *testing.T) {
	objects, _ := shipper()
	all := maps(objects[0], "", map[string]map[string]any{})
	for path, fields := range all {
		// These are dropped whole, and a note names them.
		if strings.HasSuffix(path, ".labels") || strings.HasPrefix(path, ".spec.selector") {
			continue
		}
		fields["novelty"] = "x"
		if text := convert(t, asJSON(objects)).converted.Text; !strings.Contains(string(text), "novelty") && !strings.Contains(string(text), "selects none") {
			t.Errorf("a field under %s went unreported:\n%s", path, text)
		}
		delete(fields, "novelty")
	}
	if len(all) < 30 {
		t.Errorf("only %d places were tried", len(all))
	}
}

func TestWhatCannotBeConvertedIsAClearError(t *testing.T) {
	doubling := "{name: V0, value: xxxxxxxx},"
	for i := range 60 {
		doubling += fmt.Sprintf("{name: V%d, value: '$(V%d)$(V%d)'},", i+1, i, i)
	}
	mounted := daemonSet("", "volumes: [{name: v, configMap: {name: c}}],", "volumeMounts: [{name: v, mountPath: /v}],")
	for text, want := range map[string]string{
		"# nothing":                              "in.yaml: the value is empty",
		"a: b":                                   "in.yaml: line 1: this is no Kubernetes object",
		"manifest: {id: a}":                      "a spec already",
		"job \"logs\" {\n  type = \"system\"\n}": "a Nomad job",
		"kind: DaemonSet\n{{- if .Values.a }}\na": "helm template",
		beside("Deployment", "web", ""):           "found Deployment/web and no DaemonSet",
		"kind: DaemonSet":                         "metadata.name: the name is empty",
		"{kind: DaemonSet, metadata: {name: a}}":  "there are no containers",
		withPod("") + "---\n" + withPod(""):       "there are two of DaemonSet/app",
		withPod("nodeSelector: [hunter2],"):       "in.yaml: line 4: nodeSelector: found a list",
		withPod("nodeName: a, nodeName: b,"):      `"nodeName" is repeated`,

		withPod("initContainers: [{name: main, image: a}],"):            "two containers are named main",
		withPod("initContainers: [{name: a, image: '${IMAGE}'}],"):      "initContainers[a].image: this is no image's reference",
		withContainer("args: hunter2,"):                                 "containers[main].args: cannot read the value; write a list",
		withContainer("resources: {limits: {memory: 1GB}},"):            "limits.memory: cannot read the value; write a quantity",
		withContainer("volumeMounts: [{name: v, mountPath: /v}],"):      "there is no volume v",
		withContainer("readinessProbe: {httpGet: {port: web}},"):        "the port web is no number",
		withContainer("env: [{name: A=B, value: hunter2}],"):            "makes no valid spec",
		withContainer("env: [" + doubling + "],"):                       "over a manifest's limit of 256 KiB",
		withContainer("args: [" + strings.Repeat("a,", 1001) + "],"):    "the limit is 1000",
		strings.Replace(mounted, "/v}", "/v, subPath: ../x}", 1):        "leaves its volume",
		strings.Repeat(beside("Service", "s", ""), 2001):                "the limit of 2000",
		mounted + beside("ConfigMap", "c", "binaryData: {a: hunter2!}"): "ConfigMap/c.binaryData.a: cannot read the value; write base64",

		mounted + beside("ConfigMap", "c", "data: {a: "+strings.Repeat("x", 300<<10)+"}"): "DaemonSet/app makes no valid spec: manifest: the manifest is over the limit",
	} {
		if _, err := convertAll(text); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%.200s\ngave %.300v, want %q", text, err, want)
		}
	}
}

func FuzzAnyOutputIsAValidSpec(f *testing.F) {
	objects, text := shipper()
	f.Add(text)
	f.Add(asJSON(objects))
	f.Add(withPod(affinity(term("a", "In", "b")) + "tolerations: [{key: a/b}], initContainers: [{name: a, image: a, args: [$(A)]}],"))
	f.Fuzz(func(t *testing.T, text string) {
		specs, _ := convertAll(text)
		for _, spec := range specs {
			checkShown(readBack(t, spec))
		}
	})
}

// checkShown wants nothing in the output that a terminal would obey.
func checkShown(r result) {
	for _, n := range r.converted.Notes {
		r.equal(words.Safe(n.Text()), n.Text())
	}
	if strings.ContainsFunc(string(r.converted.Text), func(c rune) bool { return c != '\n' && c != '\t' && words.Unsafe(c) }) {
		r.Errorf("a control character is in %q", r.converted.Text)
	}
}

func FuzzUsersTextStaysText(f *testing.F) {
	for _, text := range []string{
		"${{ node.name }}", "$${{ secrets.a }}", "${{ other }}$", "a\nnode_selector: ''\n", " a\n\tb \n\n", "\n", "\x1b[2J\u2028\u202e\n", "a\r\nb", "# a\n---\n...\n",
		"yes", "~", "<<", "1e3", "a: b", "é\n世\n", "a\n\u202eb\n", "-", "---", "a\n ",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") || len(text) > 1000 {
			return
		}
		quoted, escaped := asJSON(text), asJSON(strings.ReplaceAll(text, "$", "$$")+"$(NODE)")
		r := convert(t, `[{"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": `+quoted+`}}, {"kind": `+asJSON("K"+text)+`, "metadata": {"name": `+quoted+`}},
			{"kind": "DaemonSet", "metadata": {"name": "app"}, "spec": {`+asJSON("x"+text)+`: 1, "template": {"spec": {"nodeName": "n",
			"volumes": [{"name": "v", "configMap": {"name": "c"}}], "containers": [{"name": "main", "image": "a", "args": [`+escaped+`],
			"volumeMounts": [{"name": "v", "mountPath": "/v"}], "envFrom": [{"configMapRef": {"name": "c"}}],
			"env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]}]}}}}]`)
		r.equal([]string{r.pod.Files[0].Content, r.main().Env["a"], r.main().Container.Args[0]}, []string{text, text, text + "/<node.name>"})
		checkShown(r)
	})
}
