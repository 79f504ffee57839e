//go:build dashboard

package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestBrowserShowsTheDemoAndItsAlert(t *testing.T) {
	d := startDemo(t)
	d.WaitForOutput("consul kv delete daemon_sets/audit")
	url := regexp.MustCompile(`Farm +(http://\S+)`).FindStringSubmatch(d.Output())[1]
	b := openTab(t, url)
	b.waitText("#sets", "3 converged")
	b.waitText("#nodes", "5 running")
	b.waitText("#alerts", "No alert is open")

	d.waitPaste("consul kv put daemon_sets/audit '{node_selector: role=db, manifest: {id: logship}}'", "")
	b.waitText("#alerts", "ds/audit and ds/logs both want pod logship on db1")
	b.waitText("#alerts dl", "selects role=db")
	b.waitText("#alerts dl", "selects role in (db,web)")
	b.waitText("#nodes", "1 contended")
	b.waitText("#sets", "2 contended")
	b.want("document.title", "(1) Fleet · dsfarm")
	b.checkLooks("demo")
	b.click("#alerts button")
	b.waitText("#alerts button", "Copied")

	b.click(`#alerts a[href="ds/logs"]`)
	b.waitText("h1", "ds/logs")
	b.checkLooks("demo-set")
	b.click("#alerts .names a")
	b.waitText("#pods", "passing")
	b.checkLooks("demo-node")
	b.visit(url + "/nodes")
	b.MustElement("[name=selector]").MustInput("role=web,az=b")
	b.click("form button")
	b.waitText("#heading", "2 nodes")
	b.checkLooks("demo-nodes")
}

func TestBrowserKeepsMarkupAsText(t *testing.T) {
	markup := func(id string) string { return `"><b id=` + id + `>bold</b><script>window.ran=1</script>` }
	f := newFleet(t)
	f.label("role=web", "web1", "web2")
	f.Put("dsfarm/taints/web2/repair", markup("taint"))
	f.apply(ds("logs"), spec("logship", "role=web"))
	p := f.startFarm()
	f.waitIntents("logship", "web1")
	b := openTab(t, p.url+"/node/web1")
	wantText := func(ids ...string) {
		t.Helper()
		for _, id := range ids {
			b.waitText("main", markup(id))
		}
		b.want(`document.querySelectorAll("#label, #taint, #health, main script").length + " " + window.ran + " " + faults`, "0 undefined ")
	}

	// First as a live update, then in pages that are loaded whole.
	f.label(fmt.Sprintf(`{"role":"web","note":%q,"long":%q}`, markup("label"), strings.Repeat("w", 300)), "web1")
	f.Put("dsfarm/taints/web1/repair", markup("taint"))
	f.runAsAgent("web1", "logship", "critical", markup("health"))
	wantText("label", "taint", "health")
	for path, ids := range map[string][]string{
		"/node/web1": {"label", "taint", "health"}, "/nodes": {"label", "taint", "health"}, "/": {"taint", "health"}, "/ds/logs": {"taint", "health"},
	} {
		b.visit(p.url + path)
		wantText(ids...)
		b.checkLooks("markup" + strings.ReplaceAll(path, "/", "-"))
	}

	// The policy is the second line of defence.
	b.value(`document.body.append(Object.assign(document.createElement("script"), {text: "window.ran=1"}))`)
	b.want("window.ran", "undefined")
}

func TestBrowserUpdatesWithoutDisturbingTheReader(t *testing.T) {
	f := newFleet(t)
	f.label("role=web", names("web", 80)...)
	b := openTab(t, f.startFarm().url+"/nodes")
	b.MustElement("[name=selector]").MustInput("half typed")
	b.value(`(window.row = document.querySelector("[data-key=web50]"), row.querySelector("a").focus(), row.scrollIntoView({block: "center"}),
		getSelection().selectAllChildren(row.querySelector(".label")), window.y = row.getBoundingClientRect().top)`)

	f.label("role=db", "web50")
	f.label("role=web", "web00", "web005")
	f.Delete("labels/node/web70")
	f.label("role=last", "web99")
	b.waitText("#list", "role=last")
	b.waitText("#pulse", "but for selected text")
	b.want("document.activeElement.textContent", "web50")
	b.want("getSelection()", "role=web")
	b.want("scrollY > 0 && Math.abs(row.getBoundingClientRect().top - y) < 2", "true")
	b.want(`document.querySelector("[name=selector]").value`, "half typed")
	want := slices.Concat([]string{"web00", "web005"}, slices.Delete(names("web", 80), 69, 70), []string{"web99"})
	b.want(`[...document.querySelectorAll("tbody th")].map(e => e.textContent)`, strings.Join(want, ","))

	b.value("getSelection().removeAllRanges()")
	b.waitText("[data-key=web50]", "role=db")
}

func TestBrowserSaysWhenItsDataIsStale(t *testing.T) {
	f := newFleet(t).withProxy()
	f.label("role=web", "web1")
	p := f.startFarm()
	b := openTab(t, p.url)
	b.waitText("#pulse", "Live")

	f.proxy.Set(testrig.Cut())
	b.waitText("#stale", "has not been able to read Consul")
	b.waitText("#pulse", "Stale")
	b.checkLooks("stale")
	f.proxy.Set(testrig.Pass())
	b.waitText("#pulse", "Live")

	p.stop()
	b.waitText("#lost", "The farm does not answer")
	b.want("document.title", "(stale) Fleet · dsfarm")
	f.proxy.Set(testrig.Cut())
	f.launchFarm("--listen", strings.TrimPrefix(p.url, "http://"))
	b.waitText("#lost", "has not read Consul since it started")
	b.waitText("#nodes", "web1")
	f.proxy.Set(testrig.Pass())
	b.waitText("#pulse", "Live")
	b.want(`document.querySelectorAll(".banner:not([hidden])").length`, "0")
}

// putMany writes keys in full transactions.
func (f *fleet) putMany(values map[string]string) {
	f.t.Helper()
	var ops api.TxnOps
	for key, value := range values {
		ops = append(ops, &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVSet, Key: key, Value: []byte(value)}})
	}
	for batch := range slices.Chunk(ops, 64) {
		if ok, _, _, err := f.Client.Txn().Txn(batch, nil); !ok {
			f.t.Fatalf("a transaction failed: %v", err)
		}
	}
}

func TestBrowserMapsTenThousandNodes(t *testing.T) {
	f := newFleet(t)
	values := map[string]string{}
	for i := range 10_000 {
		node, health := fmt.Sprintf("host%05d", i), `{"Status":"passing"}`
		values["labels/node/"+node] = fmt.Sprintf("role=web,rack=r%d", i/40)
		if i >= 6000 && i < 6120 {
			values["dsfarm/taints/"+node+"/cordoned"] = "rack maintenance"
			continue
		}
		if i%1500 == 777 {
			health = `{"Status":"critical","Message":"exit status 1: no route to the collector"}`
		}
		values["intent/"+node+"/logship"], values["reality/"+node+"/logship"] = "id: logship\n", "id: logship\n"
		values["labels/pod/"+node+"/logship"], values["health/logship/"+node] = `{"daemon_set_id":"logs"}`, health
	}
	f.putMany(values)
	f.apply(ds("logs"), spec("logship", "role=web", "rollout: {min_ready: 1s}"))
	f.apply(ds("audit"), spec("logship", "rack=r200"))
	f.apply(rc("app"), spec("app", "rack in (r50,r51,r52)", "replicas_desired: 100"))
	p := f.startFarm()
	f.waitReason(ds("logs"), status.Running, 9873)

	b := openTab(t, p.url)
	for _, text := range []string{"7 unhealthy", "40 contended", "120 cordoned", "100 starting", "Each square is 10 nodes"} {
		b.waitText("#nodes", text)
	}
	b.want(`document.querySelectorAll("*").length < 2000`, "true")
	b.checkLooks("large")
	b.click(".map .bad")
	b.waitText("#heading", "10 nodes from host00770 to host00779")
	b.waitText("[data-key=host00777]", "no route to the collector")

	b.visit(p.url + "/ds/logs")
	b.checkLooks("large-set")
	b.click("#alerts .names a:last-child")
	b.waitText("#heading", "40 nodes, selected by both")
	b.visit(p.url + "/nodes?reason=cordoned")
	b.click("#next")
	b.waitText("#pages", "101 to 120 of 120")
}
