package farmconfig

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/dsfarm/dsfarm/pkg/alerting"
)

const key = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"

// loadFiles writes farm.yaml and the other files to a directory that is not the working one.
func loadFiles(t *testing.T, farm string, files map[string]string) (*Config, error) {
	t.Helper()
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("farm.yaml", strings.ReplaceAll(farm, "DIR", dir))
	for name, text := range files {
		write(name, text)
	}
	return Load(filepath.Join(dir, "farm.yaml"))
}

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEverySenderGetsItsSettings(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- r.URL.Path + " " + string(body)
	}))
	defer server.Close()

	config, err := loadFiles(t, fmt.Sprintf(`
external_url: https://farm.example/ops/
alerts:
  pagerduty: {routing_key_file: pd.key, low_urgency_routing_key_file: 'DIR/pd-low.key', url: "%[1]s/v2/enqueue"}
  alertmanager: {urls: ["%[1]s/a", "%[1]s/b"]}
  webhook: {url_file: hook.url, format: Slack}
`, server.URL), map[string]string{
		"pd.key":     "\uFEFF" + key + "\n",
		"pd-low.key": inUTF16("low \r\n"),
		"hook.url":   "# the ops channel\r\n\r\n" + server.URL + "/hook\r\n",
	})
	if err != nil {
		t.Fatal(err)
	}
	if config.ExternalURL != "https://farm.example/ops" || len(config.Senders) != 4 {
		t.Fatalf("got %+v", config)
	}
	for _, c := range []struct {
		sender   int
		severity alerting.Severity
		want     string
	}{
		{0, alerting.Critical, `/v2/enqueue {"routing_key":"` + key + `"`},
		{0, alerting.Warning, `/v2/enqueue {"routing_key":"low"`},
		{1, alerting.Critical, "/a/api/v2/alerts ["},
		{2, alerting.Critical, "/b/api/v2/alerts ["},
		{3, alerting.Critical, `/hook {"text":`},
	} {
		if err := config.Senders[c.sender].Send(t.Context(), alerting.Alert{Key: "k", Name: "n", Severity: c.severity}); err != nil {
			t.Fatal(err)
		}
		if got := <-requests; !strings.HasPrefix(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestADestinationIsOneWhereverTheFileNamesIt(t *testing.T) {
	files := map[string]string{"a.key": key, "b.key": "other", "hook.url": "http://127.0.0.1:1/"}
	config, err := loadFiles(t, `
alerts:
  routes:
    - {when: team=edge, pagerduty: {routing_key_file: b.key}, webhook: {url_file: hook.url, format: slack}}
    - {when: severity=warning, pagerduty: {routing_key_file: a.key}, webhook: {url_file: hook.url}}
  pagerduty: {routing_key_file: a.key}
`, files)
	moved, errMoved := loadFiles(t, "alerts: {pagerduty: {routing_key_file: b.key}}", files)
	if err != nil || errMoved != nil {
		t.Fatal(err, errMoved)
	}
	var got []string
	for _, s := range config.Senders {
		got = append(got, fmt.Sprint(s.Name(), " ", s.To.Groups, " ", s.Gap))
	}
	if want := "[pagerduty true 0s pagerduty[team=edge] true 0s webhook[team=edge] true 1s webhook[severity=warning] false 0s]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
	if first := config.Routing.For(map[string]string{"team": "edge", "severity": "warning"}); first[0].ID != moved.Senders[0].To.ID {
		t.Errorf("got %v, want the first route, and the id of %v", first, moved.Senders[0].To)
	}
}

func TestNoSenders(t *testing.T) {
	for _, farm := range []string{"", "# later\n", "---\n", "{}", "alerts: {}", "alerts:\n  # pagerduty: later\n"} {
		if config, err := loadFiles(t, farm, nil); err != nil || len(config.Senders) != 0 {
			t.Errorf("%q: got %v, %v", farm, config, err)
		}
	}
}

func TestMistakesAreNamedAndSecretsAreNot(t *testing.T) {
	files := map[string]string{
		"pd.key": key, "hook.url": "http://127.0.0.1:1/" + key, "empty": "\n", "two": key + "\n" + key,
		"env": "KEY=" + key, "huge": strings.Repeat(key, 3000), "binary": key + "\x00",
	}
	const pd = "alerts:\n  pagerduty:\n    "
	for farm, want := range map[string]string{
		"alert: {}":                          `line 1: unknown field "alert"; the nearest valid name is "alerts"`,
		"alerts: {}\nalerts: {}":             `line 2: "alerts" is repeated`,
		"alerts:\npagerduty: {}":             "line 2: pagerduty is in the wrong place",
		"alerts: [pagerduty]":                "found a list",
		key:                                  "write a map",
		pd:                                   "line 2: alerts.pagerduty: the section has no routing_key_file",
		"alerts: {pagerduty: {}}":            "the section has no routing_key_file",
		"alerts: {webhook: {}}":              "the section has no url_file",
		"alerts: {webhook: " + key + "}":     "write a map",
		pd + "routing_keyfile: pd.key":       `line 3: alerts.pagerduty: unknown field "routing_keyfile"; the nearest valid name is "routing_key_file"`,
		pd + "routing_key: " + key:           "line 3: alerts.pagerduty: routing_key is a secret",
		pd + "{" + key + "}":                 "looks like a secret",
		pd + "routing_key_file: " + key:      "if this is the secret itself",
		pd + "routing_key_file: " + key[:12]: "a relative path starts at",
		pd + "routing_key_file: ~/pd.key":    "not expanded",
		pd + "routing_key_file: .":           "line 3: alerts.pagerduty.routing_key_file: cannot read the file",
		pd + "routing_key_file: empty":       "that file is empty",
		pd + "routing_key_file: two":         "that file has 2 lines",
		pd + "routing_key_file: env":         "routing key is empty or malformed",
		pd + "routing_key_file: huge":        "limit of 64 KiB",
		pd + "routing_key_file: binary":      "not text",

		pd + "{routing_key_file: pd.key, url: }":                                              "url: the field has no value",
		pd + "{routing_key_file: pd.key, url: ''}":                                            "url: the field has no value",
		pd + "{routing_key_file: pd.key, low_urgency_routing_key_file: empty}":                "that file is empty",
		"alerts: {webhook: {url: 'https://x/" + key + "'}}":                                   "name that in url_file",
		"alerts: {webhook: {url_file: 'https://x/" + key + "'}}":                              "if this is the secret itself",
		"alerts: {webhook: {url_file: pd.key}}":                                               "must start with https://",
		"alerts: {webhook: {url_file: hook.url, format: teams}}":                              "use json or slack",
		"alerts: {alertmanager: {urls: []}}":                                                  "the section has no urls",
		"alerts: {alertmanager: {urls: 'http://am'}}":                                         "write a list",
		"alerts:\n alertmanager:\n  urls:\n  - http://am\n  - u:" + key + "@am":               "line 5: alerts.alertmanager.urls: the URL must start",
		"alerts:\n alertmanager:\n  urls:\n  - http://am\n  - http://am/":                     "repeated (first on line 4)",
		"alerts: {routes: [{webhook: {url_file: hook.url}}]}":                                 "the route has no when",
		"alerts: {routes: [{when: a=b}]}":                                                     "the route has no sender",
		"alerts: {routes: [{when: a=b, pagerduty: }]}":                                        "the section has no routing_key_file",
		"alerts: {routes: {when: a=b}}":                                                       "write a list",
		"alerts: {routes: [{when: 'a in (', webhook: {url_file: hook.url}}]}":                 "routes.when",
		"alerts: {routes: [{when: 'https://x/(" + key + "', webhook: {url_file: hook.url}}]}": "not a selector",
		"alerts: {routes: [&r {when: a=b, webhook: {url_file: hook.url}}, *r]}":               "has the same selector",
		"external_url: farm.example:8585":                                                     "not an http or https URL",
		"external_url: https://u:" + key + "@farm":                                            "cannot hold a user or password",
		"external_url: https://farm/?t=" + key:                                                "cannot hold a ? or #",
	} {
		config, err := loadFiles(t, farm, files)
		if got := fmt.Sprint(err); config != nil || !strings.Contains(got, want) || !strings.Contains(got, "farm.yaml") || strings.Contains(got, key[:8]) {
			t.Errorf("%q: got %v, want %q and no secret", farm, err, want)
		}
	}
}

func TestAMissingFileIsNotAnEmptyConfig(t *testing.T) {
	if _, err := Load(filepath.Join(t.TempDir(), "farm.yaml")); err == nil || !strings.Contains(err.Error(), "farm.yaml: cannot read") {
		t.Errorf("got %v", err)
	}
}
