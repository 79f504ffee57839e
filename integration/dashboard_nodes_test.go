//go:build dashboard

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestBrowserSaysWhyANodeLostItsPods(t *testing.T) {
	f := newFleet(t)
	f.label("role=web", "web1", "web2", "web3")
	f.apply(ds("logs"), spec("logship", "role in (db,web)", "removal_grace: 0s"))
	f.apply(ds("proxy"), spec("proxy", "role=web", "removal_grace: 0s"))
	p := f.startFarm()
	f.waitIntents("logship", "web1", "web2", "web3")
	f.waitIntents("proxy", "web1", "web2", "web3")
	f.label("role=wbe", "web3")
	f.waitIntents("logship", "web1", "web2")

	b := openTab(t, p.url+"/node/web3")
	for _, set := range []string{"ds/logs", "ds/proxy"} {
		row := fmt.Sprintf("#sets [data-key=%q]", set)
		b.waitText(row, "wbe")
		b.waitText(row, "not_selected")
		f.wantExit(0, b.value(texts(row+" .wide")), "explain", set, "node/web3")
		b.waitText("#events", set+": 1 pod unscheduled")
	}
	b.checkLooks("unselected")
	b.visit(p.url + "/node/web2")
	b.waitText("#events", "scheduled")
	b.want(`document.querySelector("#events").innerText.includes("unscheduled")`, "false")
	b.visit(p.url + "/ds/logs")
	b.waitValue(texts(`#events [data-key*=" unscheduled"] a`), "web3")
}

func TestBrowserShowsOverridesMissingValuesAndCommandsInText(t *testing.T) {
	f := newFleet(t)
	p := f.startFarm()
	f.startNode("big", "--label", "role=web", "--label", "az=a", "--label", "size=big")
	f.startNode("bare", "--label", "role=web")
	f.label("role=db", "db1", "db2")
	f.Put("dsfarm/taints/db1/repair", "see: dsfarm delete node/db1")
	manifest := f.newDaemon("app").manifest("config: {threads: 2}", `files: {app.cfg: "${{ node.labels.az }}"}`)
	f.apply(ds("app"), quickSpec("role=web", manifest, "overrides: [{when: size=big, manifest: {config: {threads: 8}}}]"))
	f.apply(ds("db"), spec("db", "role=db"))
	f.apply(ds("typo"), "node_selector: [")
	f.waitReason(ds("app"), status.MissingValue, 1)
	f.waitIntents("db", "db2")
	f.runAsAgent("db2", "db", "critical", "run: dsfarm delete ds/db")

	b := openTab(t, p.url+"/node/big")
	b.waitText(`#sets [data-key="ds/app"]`, "override 1")
	b.checkLooks("override")
	b.visit(p.url + "/ds/app")
	b.waitText("#facts", "where size=big")
	b.waitText("#nodes table [data-key=bare]", "the label az")
	b.want(texts("#nodes table [data-key=bare] .badge"), "Vmissing_value")
	b.checkLooks("override-set")

	// What dsfarm advises can be copied. What a pod or a person wrote cannot, nor can a placeholder.
	for _, path := range []string{"/ds/db", "/nodes", "/"} {
		b.visit(p.url + path)
		b.waitText("table [data-key=db2]", "run: dsfarm delete ds/db")
		b.waitValue(texts("table [data-key^=db] .line code"), "consul kv delete dsfarm/taints/db1/repair")
	}
	b.waitText("#alerts .line", "Copy")
	b.waitText("#alerts p", "run: consul kv put daemon_sets/typo @FILE")
	b.want(`[...document.querySelectorAll("#alerts .line")].some(line => line.textContent.includes("@FILE"))`, "false")
	b.click("table [data-key=db1] button")
	b.waitText("table [data-key=db1] button", "Copied")
	b.checkLooks("prose")
}

func TestBrowserPagesAndSearchesTheNodeList(t *testing.T) {
	f := newFleet(t)
	values := map[string]string{"labels/node/GPU-box": "role=db", "labels/node/db1": "role=db,gpu=a100"}
	for i := range 247 {
		values[fmt.Sprintf("labels/node/web%03d", i)] = "role=web"
	}
	f.putMany(values)
	f.startNode("live1", "--label", "role=db").waitAlive()
	p := f.startFarm()
	b := openTab(t, p.url+"/nodes")
	for _, step := range []struct{ press, rows, links string }{
		{"#next", "101 to 200 of 250", "Previous|Next"}, {"#next", "201 to 250 of 250", "Previous"},
		{"#previous", "101 to 200 of 250", "Previous|Next"}, {"#previous", "1 to 100 of 250", "Next"},
	} {
		b.click(step.press)
		b.waitValue(texts("#pages span"), step.rows)
		b.want(texts("#pages a"), step.links)
		b.waitText("#heading", "250 nodes")
	}

	for _, search := range []struct{ box, text, want string }{
		{"name", "WEB007", "web007"}, {"name", "gpu", "GPU-box"},
		{"selector", "web007", "web007"}, {"selector", "node/Web007", "web007"}, {"selector", "gpu", "db1"},
	} {
		b.visit(p.url + "/nodes")
		b.MustElement("[name=" + search.box + "]").MustInput(search.text)
		b.click("form button")
		b.waitValue(texts("tbody th"), search.want)
	}
	b.visit(p.url + "/nodes?selector=role%3Ddb")
	b.MustElement("[name=state]").MustSelect("no_agent")
	b.click("form button")
	b.waitValue(texts("tbody th"), "GPU-box|db1")
	b.visit(p.url)
	b.click(`#nodes .title [data-key="ready"]`)
	b.waitValue(texts("tbody th"), "live1")
	b.visit(p.url + "/nodes?state=up")
	b.waitText("#mistake", "choose one of down, no_agent, not_ready, ready")
	b.visit(p.url + "/nodes?start=web240")
	b.checkLooks("list")
}

func TestBrowserFitsLongNames(t *testing.T) {
	long := func(stem string) string { return stem + strings.Repeat("_long", 11) }
	node, pod := long("node")+".eu-west-1.example.com", long("pod")
	f := newFleet(t)
	f.label("role="+long("role"), node)
	f.apply(ds(long("set")), spec(pod, "role="+long("role")))
	f.apply(ds(long("rival")), spec(pod, "role"))
	f.apply(rc(long("big")), spec("big", "role", "replicas_desired: 10000"))
	p := f.startFarm()
	f.waitIntents(pod, node)
	f.runAsAgent(node, pod, "critical", long("message"))
	f.waitState(ds(long("set")), status.InContest)
	b := openTab(t, p.url)
	for name, path := range map[string]string{"fleet": "/", "set": "/ds/" + long("set"), "nodes": "/nodes", "node": "/node/" + node} {
		b.visit(p.url + path)
		b.waitText("main", long("message"))
		b.checkLooks("long-" + name)
	}
}
