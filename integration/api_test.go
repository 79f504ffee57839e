package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// apiObject is JSON as a client sees it, with none of dsfarm's types.
type apiObject map[string]json.RawMessage

type apiPage struct {
	Items      []apiObject `json:"items"`
	NextCursor string      `json:"next_cursor"`
	Stale      bool        `json:"stale"`
}

func (o apiObject) text(field string) string { return strings.Trim(string(o[field]), `"`) }

func (p apiPage) column(field string) (values []string) {
	for _, item := range p.Items {
		values = append(values, item.text(field))
	}
	return values
}

func apiGet[T any](p *farm, path string) (value T) {
	p.t.Helper()
	code, body := p.get("/api/v1/" + path)
	if err := json.Unmarshal([]byte(body), &value); code != http.StatusOK || err != nil {
		p.t.Fatalf("%s gives %d, %v: %s", path, code, err, body)
	}
	return value
}

// runAsAgent writes what an agent would for a pod that has an intent.
func (f *fleet) runAsAgent(node, pod, health, message string) {
	f.t.Helper()
	intent, _ := f.Get("intent/" + node + "/" + pod)
	f.Put("reality/"+node+"/"+pod, intent)
	f.Put("health/"+pod+"/"+node, fmt.Sprintf(`{"Id":%q,"Node":%q,"Status":%q,"Message":%q}`, pod, node, health, message))
}

func TestAPIFieldNamesAreKept(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", "web1")
	f.apply(ds("logs"), spec("logship", "role=web"))
	f.apply(ds("audit"), spec("logship", ""))
	f.apply(rc("app"), spec("app", "role=web", "replicas_desired: 1"))
	f.startFarm()
	f.waitState(ds("audit"), status.InContest)
	f.waitIntents("app", "web1")
	// A second farm serves no set yet, and shows them all.
	p := f.startFarm()
	p.waitPage("/api/v1/replication_controllers", http.StatusOK, `"scheduled":1`)

	const set = "disabled id kind name observed pod_id selects served spec_index status"
	alert := apiGet[apiPage](p, "alerts").Items[0]
	for _, c := range []struct {
		object apiObject
		fields string
	}{
		{apiGet[apiObject](p, "nodes"), "items next_cursor stale"},
		{apiGet[apiObject](p, "daemon_sets/logs/nodes"), "as_of items next_cursor stale"},
		{apiGet[apiPage](p, "daemon_sets").Items[0], set},
		{apiGet[apiObject](p, "daemon_sets/logs"), set},
		{apiGet[apiObject](p, "replication_controllers/app"), set + " replicas_desired"},
		{apiGet[apiPage](p, "replication_controllers/app/nodes").Items[0], "available detail node owned reason revision"},
		{apiGet[apiObject](p, "nodes/web1"), "agent labels name pods state taints"},
		{apiGet[apiPage](p, "nodes/web1/pods").Items[0], "health id intent labels node owner reality restarts"},
		{apiGet[apiObject](p, "alerts/"+alert.text("key")), "description details key name owner resolved sets severity source starts_at summary"},
	} {
		for field := range strings.FieldsSeq(c.fields) {
			if c.object[field] == nil {
				t.Errorf("%s is missing from %v", field, slices.Sorted(maps.Keys(c.object)))
			}
		}
	}
	if got := apiGet[apiPage](p, "daemon_sets").column("name"); !slices.Equal(got, []string{"ds/audit", "ds/logs"}) {
		t.Errorf("the daemon sets are %v", got)
	}
	if got := apiGet[apiPage](p, "daemon_sets/audit/nodes").column("reason"); !slices.Equal(got, []string{"contended"}) {
		t.Errorf("ds/audit's reasons are %v", got)
	}
}

func TestAPICursorSurvivesChangesAndAnotherFarm(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", names("web", 6)...)
	f.label("role=db", "db1", "web03x")
	query := "nodes?limit=2&selector=" + url.QueryEscape("role in (web)")
	page := apiGet[apiPage](f.startFarm(), query)
	got := page.column("name")

	f.Delete("labels/node/web01")
	f.Delete("labels/node/web02")
	f.label("role=web", "web00")
	other := f.startFarm()
	for pages := 1; page.NextCursor != ""; pages++ {
		if pages == 3 {
			t.Fatalf("there is a fourth page after %v", got)
		}
		page = apiGet[apiPage](other, query+"&cursor="+page.NextCursor)
		got = append(got, page.column("name")...)
	}
	if !slices.Equal(got, names("web", 6)) {
		t.Errorf("the pages hold %v", got)
	}
}

func TestAPIRefusesWhatItDoesNotUnderstand(t *testing.T) {
	t.Parallel()
	p := newFleet(t).startFarm()
	for path, want := range map[string]struct {
		code int
		text string
	}{
		"nodes?limit=1000":          {200, `"items":[]`},
		"nodes?limit=1001":          {400, "from 1 to 1000"},
		"nodes?limit=0":             {400, "from 1 to 1000"},
		"nodes?cursor=web1":         {400, "cursor is damaged"},
		"nodes?selecter=a":          {400, "no parameter"},
		"nodes?selector=a&selector": {400, "repeated"},
		"nodes?selector=a;b":        {400, "percent-encode"},
		"nodes?selector=a+in+(":     {400, "selector: "},
		"alerts?selector=a":         {400, "no parameter"},
		"nodes/ghost":               {404, "no node ghost"},
		"nodes/ghost/pods":          {404, "no node ghost"},
		"daemon_sets/ghost":         {404, "no ds/ghost"},
		"alerts/ghost":              {404, "no alert"},
		"pods":                      {404, "no such route"},
	} {
		if code, body := p.get("/api/v1/" + path); code != want.code || !strings.Contains(body, want.text) || !json.Valid([]byte(body)) {
			t.Errorf("%s gives %d: %s", path, code, body)
		}
	}
	response, err := http.Post(p.url+"/api/v1/nodes", "application/json", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusMethodNotAllowed {
		t.Errorf("POST gives %d", response.StatusCode)
	}
}

func TestAPIAndPagesAdmitStaleData(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	f.label("role=web", "web1")
	f.proxy.Set(testrig.Cut())
	p := f.launchFarm()
	p.waitPage("/api/v1/nodes", http.StatusServiceUnavailable, "has not read Consul")
	p.waitPage("/", http.StatusServiceUnavailable, "No data.")

	f.proxy.Set(testrig.Pass())
	p.waitPage("/api/v1/nodes", http.StatusOK, `"stale":false`)
	f.proxy.Set(testrig.Cut())
	p.waitPage("/node/web1", http.StatusOK, "Stale data.")
	if page := apiGet[apiPage](p, "nodes"); !page.Stale || len(page.Items) != 1 {
		t.Errorf("the last known nodes should be marked stale: %+v", page)
	}
	response, err := http.Get(p.url + "/api/v1/nodes/web1")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.Header.Get("Dsfarm-Stale") != "true" {
		t.Errorf("the headers are %v", response.Header)
	}
}

func TestAPIKeepsTheLeadersNotesOutOfAnAlert(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	p := f.startFarm()
	f.Put("daemon_sets/logs", "nonsense")
	p.waitPage("/api/v1/alerts", http.StatusOK, `"receipts"`)
	_, served := p.get("/api/v1/alerts")
	for _, text := range []string{served, f.expect(0, "", "get alerts -o json")} {
		if !strings.Contains(text, `"labels"`) || strings.Contains(text, `"audiences"`) || strings.Contains(text, `"deliveries"`) {
			t.Errorf("want labels, and no audiences or deliveries, in %s", text)
		}
	}
}
