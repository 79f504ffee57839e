package foreign_test

import (
	"errors"
	"testing"

	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/spec/foreign"
	"github.com/dsfarm/dsfarm/pkg/ds"
)

func TestAFarmAndTheCommandLineKnowAnotherSchedulersFile(t *testing.T) {
	const set = "apiVersion: apps/v1\nkind: DaemonSet\n"
	for text, want := range map[string]error{
		set: foreign.ErrKubernetes,
		"kind: Namespace\napiVersion: v1\n---\n" + set:         foreign.ErrKubernetes,
		`{"apiVersion": "v1", "kind": "List"}`:                 foreign.ErrKubernetes,
		`[{"apiVersion": "v1", "kind": "DaemonSet"}]`:          foreign.ErrKubernetes,
		"{{- if .Values.on }}\n" + set + "{{- end }}\n":        foreign.ErrKubernetes,
		"# logs\r\njob \"logs\" {\r\n  type = \"system\"\r\n}": foreign.ErrNomad,
		`{"Job": {"ID": "logs"}}`:                              foreign.ErrNomad,

		set + "manifest: {id: a}":                               nil,
		"manifest:\n  files:\n    a: |\n      job \"a\" {\n  [": nil,
		"kind: a": nil,
	} {
		_, stored := ds.Parse("logs", []byte(text))
		_, applied := specfile.Parse([]byte(text), "logs")
		for _, err := range []error{stored, applied} {
			if err == nil || errors.Is(err, foreign.ErrKubernetes) != errors.Is(want, foreign.ErrKubernetes) || errors.Is(err, foreign.ErrNomad) != errors.Is(want, foreign.ErrNomad) {
				t.Errorf("%q gave %v, want %v", text, err, want)
			}
		}
	}
}
