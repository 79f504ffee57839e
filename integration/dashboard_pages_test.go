package integration

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestPagesLinkOnlyToPagesAndServeNoConfigOrEnv(t *testing.T) {
	t.Parallel()
	const manifest = "manifest: {id: app, config: {password: hunter2}, launchables: {m: {launchable_type: exec, command: [x], env: {T: hunter2}}}}\n"
	f := newFleet(t)
	f.CLI("kv", "import", "@testdata/p2-tree.json")
	f.label("role=app", "app1", "app2")
	f.label("{broken", "bad1")
	f.apply(ds("app"), "node_selector: role=app\n"+manifest)
	f.apply(ds("typo"), "node_selector: role=app\n"+strings.Replace(manifest, "{T: hunter2}", "[hunter2]", 1))
	f.apply(rc("app"), "node_selector: role=app\nreplicas_desired: 3\n"+manifest)
	f.apply(ds("a b'#?"), "node_selector: role=app\n"+manifest)
	p := f.startFarm()
	f.waitState(ds("typo"), status.Invalid)
	f.waitState(ds("app"), status.InContest)
	f.waitIntents("app", "app1", "app2")
	f.runAsAgent("app1", "app", "passing", "")
	p.waitPage("/", http.StatusOK, "both want pod app")

	queue := []string{"", "api/v1/replication_controllers", "api/v1/nodes", "api/v1/nodes/app1/pods", "api/v1/alerts", "api/v1/daemon_sets/app/nodes"}
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		path := strings.TrimPrefix(queue[0], "./")
		if seen[path] {
			continue
		}
		seen[path] = true
		code, body := p.get("/" + path)
		if code != http.StatusOK || strings.Contains(body, "hunter2") || strings.Contains(body, "SHIP_MODE") || strings.Contains(body, "ZgotmplZ") {
			t.Errorf("/%s gives %d: %s", path, code, body)
		}
		for _, link := range regexp.MustCompile(`<(?:a|link|script) [^>]*(?:href|src)="([^"]*)"`).FindAllStringSubmatch(body, -1) {
			queue = append(queue, html.UnescapeString(link[1]))
		}
	}
	for _, path := range []string{"ds/app", "rc/app", "ds/typo", "node/app1", "node/bad1", "nodes", "assets/live.js"} {
		if !seen[path] {
			t.Errorf("nothing links to /%s", path)
		}
	}
	p.waitPage("/ds/a%20b%27%23%3F", http.StatusOK, html.EscapeString(`dsfarm describe 'ds/a b'\''#?'`))
	p.waitPage("/ds/ghost", http.StatusNotFound, "no ds/ghost")
}

func TestPagesBelieveTheFarmAboutAPodThatTimedOut(t *testing.T) {
	t.Parallel()
	const nodes = status.MaxProblemNodes + 2
	f := newFleet(t)
	f.label("role=web", names("web", nodes)...)
	f.apply(ds("logs"), spec("logship", "role=web", "timeout: 1s"))
	p := f.startFarm()
	f.waitIntents("logship", names("web", nodes)...)
	f.runAsAgent("web01", "logship", "unknown", "")
	f.waitReason(ds("logs"), status.Unhealthy, nodes)
	p.waitPage("/nodes?set=ds/logs&reason=unhealthy", http.StatusOK, "22 nodes")
}

func TestPagesShowAHeldRemovalAndCommandsThatWork(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", "web1", "web2")
	f.apply(ds("logs"), spec("logship", "role=web", "max_removals: 0"))
	p := f.startFarm()
	f.waitIntents("logship", "web1", "web2")
	f.Delete("labels/node/web1")
	f.waitState(ds("logs"), status.Held)
	p.waitPage("/", http.StatusOK, "dsfarm approve ds/logs 1<")
	p.waitPage("/nodes?reason=removal_held", http.StatusOK, `href="node/web1"`)
	p.waitPage("/node/web1", http.StatusOK, "has no labels key")

	for _, path := range []string{"/node/web2", "/ds/logs"} {
		_, body := p.get(path)
		for _, command := range regexp.MustCompile(`<code>dsfarm ([^<]*)</code>`).FindAllStringSubmatch(body, -1) {
			if output, code := f.run(strings.Fields(command[1])...); code != 0 {
				t.Errorf("%s offers dsfarm %s, which gives %d: %s", path, command[1], code, output)
			}
		}
	}
	f.waitIntents("logship", "web2")
	p.waitPage("/node/web2", http.StatusOK, "dsfarm uncordon node/web2")
}

func TestPagesOfferNoCommandWithAPlaceholder(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", "web1", "web2")
	f.Put("dsfarm/taints/web2/GPU", "")
	f.apply(ds("logs"), spec("logship", "role=web", "max_removals: 0"))
	p := f.startFarm()
	f.waitIntents("logship", "web1")
	p.waitPage("/node/web2", http.StatusOK, "<code>consul kv delete dsfarm/taints/web2/GPU</code>")

	f.label("{", "db1")
	f.Put("daemon_sets/typo", "[")
	f.Put("dsfarm/nodes/web1", "{}")
	f.Delete("labels/node/web1")
	p.waitPage("/node/db1", http.StatusOK, "Mend it with: consul kv put labels/node/db1 LABELS")
	p.waitPage("/ds/typo", http.StatusOK, "run: consul kv put daemon_sets/typo @FILE")
	p.waitPage("/ds/logs", http.StatusOK, "run: dsfarm delete node/NAME")
}
