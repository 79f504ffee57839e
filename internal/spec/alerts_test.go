package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec"
)

func TestAlertsField(t *testing.T) {
	many := "l: v"
	for i := range 16 {
		many += fmt.Sprintf(", l%d: v", i)
	}
	for text, want := range map[string]string{
		"{labels: {team: edge, tier: 1}, runbook_url: 'https://wiki.example/a#b'}": "{team=edge,tier=1 https://wiki.example/a#b}",
		"{labels: {my-team: edge}}":                 "cannot be a label's name",
		"{labels: {severity: low}}":                 "sets the label \"severity\" itself",
		"{labels: {team: }}":                        "alerts.labels.team",
		`{labels: {team: "a\nb"}}`:                  "not one line",
		"{labels: {" + many + "}}":                  "over 16 labels",
		"{labels: [team]}":                          "write a map",
		"{runbook: x}":                              "unknown field",
		"{runbook_url: 'javascript:alert(1)'}":      "not an http or https URL",
		"{runbook_url: 'https://u:p@wiki.example'}": "cannot hold a user",
	} {
		parsed, err := spec.Parse("s", []byte("node_selector: a\nmanifest: {id: p}\nalerts: "+text), nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(parsed.Alerts)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
