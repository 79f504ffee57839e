package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatANewManifestMayNotHoldIsOnlyAWarningInAStoredOne(t *testing.T) {
	long := strings.Repeat("s3cret", 24_000)
	launchable := func(fields string) string { return "{id: a, launchables: {main: {" + fields + "}}}" }
	for text, want := range map[string]string{
		launchable("launchable_type: exec, command: [x], env: {BIG: " + long + "}"):     `launchables.main.env: "BIG" is 144004 bytes`,
		launchable("launchable_type: exec, command: [x, " + long + "]"):                 "launchables.main.command: item 2 is 144000 bytes",
		launchable(`launchable_type: exec, command: [x, "s3cret\0"]`):                   "launchables.main.command: item 2 holds a NUL",
		launchable("launchable_type: hoist, location: 'file:///u', data_only: perhaps"): "launchables.main.data_only: ",
		"{id: a, status: {command: [x, " + long + "]}}":                                 "status.command: item 2 is",
		"id: 0b1e4a7c-52d3-4f6e-9a8b-0c1d2e3f4a5b":                                      "id: no agent runs a pod whose id is a UUID",
	} {
		if got := fmt.Sprint(CheckNew(text)); !strings.HasPrefix(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("as a new manifest: %.200s; want %s", got, want)
		}
		m, err := Parse([]byte(text))
		if err != nil || len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0], want) {
			t.Errorf("as a stored manifest: %v; want only the warning %s", err, want)
		}
	}
	longest := strings.Repeat("x", maxExecString-len("A="))
	if err := CheckNew(launchable("launchable_type: hoist, location: u, data_only: true, env: {A: " + longest + "}")); err != nil {
		t.Errorf("the longest entry that Linux takes: %v", err)
	}
}
