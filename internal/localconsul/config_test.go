package localconsul

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestLaterSettingsGoOnlyToServersThatKnowThem(t *testing.T) {
	for v, want := range map[version]bool{{1, 7}: false, {1, 13}: false, {1, 14}: true, {2, 0}: true} {
		file, err := json.Marshal(settingsFor(Config{}, ports{}, v))
		if err != nil {
			t.Fatal(err)
		}
		for _, setting := range []string{`"grpc_tls":-1`, `"peering":{"enabled":false}`} {
			if strings.Contains(string(file), setting) != want {
				t.Errorf("version %v: has %s is not %t: %s", v, setting, want, file)
			}
		}
	}
}
