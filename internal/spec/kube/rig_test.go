package kube_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/spec/kube"
	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var image = "registry.example/app@sha256:" + strings.Repeat("ab", 32)

// daemonSet returns one with more fields in its spec, its pod and its one container. Each ends with a comma.
func daemonSet(set, pod, container string) string {
	return "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: app, namespace: ops}\n" +
		"spec: {" + set + " template: {metadata: {labels: {tier: low}}, spec: {" + pod + " containers: [{" + container + " name: main, image: '" + image + "'}]}}}\n"
}

func withPod(fields string) string       { return daemonSet("", fields, "") }
func withContainer(fields string) string { return daemonSet("", "", fields) }

func beside(kind, name, fields string) string {
	return "---\n{apiVersion: v1, kind: " + kind + ", metadata: {name: " + name + "}, " + fields + "}\n"
}

// result is a converted DaemonSet as a farm and an agent read it. A look-up's value is /<its name>.
type result struct {
	*testing.T
	converted kube.Spec
	spec      *types.Spec
	pod       *manifest.Manifest
}

func convertAll(text string) ([]kube.Spec, error) {
	return kube.Convert([]kube.File{{Name: "in.yaml", Data: []byte(text)}}, "")
}

func convert(t *testing.T, text string) result {
	t.Helper()
	specs, err := convertAll(text)
	if err != nil || len(specs) != 1 {
		t.Fatalf("%d specs and %v from\n%s", len(specs), err, text)
	}
	return readBack(t, specs[0])
}

func readBack(t *testing.T, converted kube.Spec) result {
	t.Helper()
	set, err := specfile.Parse(converted.Text, converted.ID)
	if err != nil {
		t.Fatalf("%v in\n%s", err, converted.Text)
	}
	m, err := manifest.Parse([]byte(set.Spec.Manifest.Text))
	if err == nil {
		m, err = m.Resolve(func(name lookup.Name) (string, error) { return "/<" + name.String() + ">", nil })
	}
	if err != nil {
		t.Fatalf("%v in\n%s", err, converted.Text)
	}
	return result{t, converted, set.Spec, m}
}

func (r result) launchable(id string) manifest.Launchable {
	r.Helper()
	for _, l := range r.pod.Launchables {
		if l.ID == id {
			return l
		}
	}
	r.Fatalf("no launchable %s in\n%s", id, r.converted.Text)
	return manifest.Launchable{}
}

func (r result) main() manifest.Launchable { return r.launchable("main") }

func (r result) equal(got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		r.Errorf("(-want +got)\n%s\nin\n%s", diff, r.converted.Text)
	}
}

// noted wants a note that holds all the parts, and the same words among the comments.
func (r result) noted(level kube.Level, parts ...string) {
	r.Helper()
	comments, _, _ := strings.Cut(string(r.converted.Text), "\n\n")
	comments = strings.ReplaceAll(comments, "\n#  ", "")
notes:
	for _, n := range r.converted.Notes {
		for _, part := range parts {
			if n.Level != level || !strings.Contains(n.Text(), part) || !strings.Contains(comments, part) {
				continue notes
			}
		}
		return
	}
	r.Errorf("no %q note with %q in\n%s", level, parts, r.converted.Text)
}

func (r result) lacks(texts ...string) {
	r.Helper()
	for _, text := range texts {
		if strings.Contains(string(r.converted.Text), text) {
			r.Errorf("found %q in\n%s", text, r.converted.Text)
		}
	}
}
