//go:build dashboard

package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// waitCards waits until each of some alerts has a card, and the cards hold exactly the
// stored remedies. It returns their commands, joined by "|", by the alert's name.
func (b *tab) waitCards(p *farm, alerts ...alertbook.Name) map[alertbook.Name]string {
	b.t.Helper()
	commands := map[alertbook.Name]string{}
	testrig.EventuallyNil(b.t, "the cards to show their remedies", func() error {
		for _, record := range apiGet[struct{ Items []alertbook.Record }](p, "alerts").Items {
			var lines, stored []string
			for _, remedy := range record.Remedies {
				lines, stored = append(lines, remedy.Command), append(stored, "To "+remedy.Purpose+remedy.Command+"Copy")
			}
			if shown := b.value(texts(fmt.Sprintf("[data-key=%q] li", record.Key))); shown != strings.Join(stored, "|") {
				return fmt.Errorf("%s shows %q, and has %q", record.Name, shown, stored)
			}
			commands[alertbook.Name(record.Name)] = strings.Join(lines, "|")
		}
		for _, name := range alerts {
			if commands[name] == "" {
				return fmt.Errorf("%s is not among %v", name, commands)
			}
		}
		return nil
	})
	return commands
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile("^" + pattern + "$").MatchString(text) {
		t.Errorf("%q does not match %s", text, pattern)
	}
}

func TestBrowserGivesAStallAndAHoldTheirOwnRemedies(t *testing.T) {
	nodes := names("web", 3)
	f := newFleet(t)
	f.label("role=web", nodes...)
	f.apply(ds("logs"), pacedSpec("role=web", "{id: logship}", "", "max_removals: 0"))
	p := f.startFarm()
	f.waitIntents("logship", nodes...)
	for _, node := range nodes {
		f.runAsAgent(node, "logship", "passing", "")
	}
	f.waitState(ds("logs"), status.Converged)
	f.label("role=wbe", "web03")
	f.waitState(ds("logs"), status.Held)
	f.apply(ds("logs"), pacedSpec("role=web", "{id: logship, config: {broken: true}}", "progress_deadline: 1s", "max_removals: 0"))

	b := openTab(t, p.url)
	for name, path := range map[string]string{"stall": "/", "stall-set": "/ds/logs"} {
		b.visit(p.url + path)
		commands := b.waitCards(p, alertbook.RolloutStalled, alertbook.RemovalsHeld)
		wantMatch(t, commands[alertbook.RolloutStalled], `dsfarm rollout undo ds/logs --to \w+\|dsfarm describe node/web0\d`)
		wantMatch(t, commands[alertbook.RemovalsHeld], `dsfarm explain ds/logs node/web03\|dsfarm approve ds/logs 1`)
		b.checkLooks(name)
	}
	b.want(texts("#commands code"), "dsfarm describe ds/logs|consul kv get daemon_sets/logs")
}

func TestBrowserOffersOnlyCommandsThatWork(t *testing.T) {
	f := newFleet(t)
	f.label("role=web", "web1")
	f.apply(ds("first"), pacedSpec("role=web", "{id: first}", "progress_deadline: 1s"))
	f.apply(rc("short"), spec("short", "role=web", "replicas_desired: 2"))
	f.apply(ds("old"), spec("same", "role=web"))
	f.apply(ds("new"), spec("same", "role=web"))
	p := f.startFarm()
	f.waitIntents("first", "web1")
	f.runAsAgent("web1", "first", "critical", "exit status 1")

	b := openTab(t, p.url)
	commands := b.waitCards(p, alertbook.RolloutStalled, alertbook.NotEnoughNodes, alertbook.Contention)
	b.want(`/rollout (pause|undo)/.test(document.body.innerText)`, "false")
	b.want(texts("#alerts dt:has(+ dd strong), #alerts dd strong"), "ds/new|the newcomer")
	b.checkLooks("remedies")
	for _, lines := range commands {
		for line := range strings.SplitSeq(lines, "|") {
			f.wantExit(0, "", strings.Fields(line)[1:]...)
		}
	}
	b.waitValue(texts("#alerts dl"), "")
}

func TestBrowserShowsWhatOperatorsHaveDone(t *testing.T) {
	why := func(word string) string { return word + ` <b class="injected">now</b>: dsfarm delete ds/app` }
	f := newFleet(t)
	p := f.startFarm()
	f.startNode("web1", "--label", "role=web")
	f.wantExit(0, "", "apply", "-f", f.file(quickSpec("role=web", f.newDaemon("app").manifest())), "--id", "app", "--cause", why("ship"))
	f.waitRunning("app", 1)
	f.apply(ds("typo"), "node_selector: [")
	f.wantExit(0, "", "freeze", "ds/app", "--reason", why("freeze"))
	f.wantExit(0, "", "suspend", "web1", "--set", "ds/app", "--for", "1h", "--reason", why("suspend"))
	f.wantExit(0, "", "silence", "all", "--for", "1h", "--reason", why("silence"))
	f.wantExit(0, "", "label", "node/web1", "az=a", "--cause", why("label"))

	b := openTab(t, p.url)
	for _, page := range []struct{ name, path, freezeIn, change string }{
		{"orders-node", "/node/web1", "#notices", "label"}, {"orders-set", "/ds/app", "#problems", "ship"}, {"orders", "/", "#notices", "label"},
	} {
		b.visit(p.url + page.path)
		b.waitText(page.freezeIn, why("freeze"))
		b.waitText("#notices", "only pod app "+why("suspend")+" until 2")
		b.waitText("#notices", why("silence")+" until 2")
		b.waitText("#changes", "Cause: "+why(page.change))
		b.waitText("#changes th", "@")
		b.want(`document.querySelectorAll(".injected, [aria-label*='delete ds/app']").length`, "0")
		b.checkLooks(page.name)
	}
	b.waitText("#alerts .silence", "by the silence of all")
	b.visit(p.url + "/ds/typo")
	b.waitValue(texts("#notices th"), "all")
	b.visit(p.url + "/ds/app")
	b.want(texts(`#problems [data-key="frozen"] code`), "dsfarm unfreeze ds/app")

	f.wantExit(0, "", "unfreeze", "ds/app")
	f.wantExit(0, "", "unsuspend", "web1")
	f.wantExit(0, "", "unsilence", "all")
	b.waitValue(texts("#notices, #problems"), "")
}
