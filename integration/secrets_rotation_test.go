package integration

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

const badSecret = "evil-Jd83nVs1Yq"

func nodesThat(nodes []*node, are func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !are(n) })
}

// rotation is a fleet of three that runs edge, with a budget of one.
type rotation struct {
	*fleet
	farm  *farm
	nodes []*node
	// store changes the secret at its source.
	store func(value string)
}

func (f *fleet) startRotation(place string, store func(string), agentFlags ...string) *rotation {
	f.t.Helper()
	store(firstSecret)
	r := &rotation{fleet: f, farm: f.withPager().startFarm("--log-level", "debug"), store: store}
	for _, name := range names("edge", 3) {
		r.nodes = append(r.nodes, f.startNode(name, append([]string{"--label", "role=edge", "--log-level", "debug"}, agentFlags...)...))
	}
	f.apply(ds("edge"), "node_selector: role=edge\nrollout: {max_unavailable: 1, min_ready: 100ms, progress_deadline: 3s}\nmanifest: "+edgeManifest(place))
	for _, n := range r.nodes {
		n.passWith(firstSecret)
	}
	f.waitReason(ds("edge"), status.Running, 3)
	return r
}

// rotateWithinTheBudget lets each node pass in turn, once the farm has held the rest back.
func (r *rotation) rotateWithinTheBudget() {
	r.t.Helper()
	r.store(secondSecret)
	for left := r.nodes; len(left) > 0; {
		var reached []*node
		testrig.Eventually(r.t, "the next node's turn, while the rest ask", func() bool {
			reached = nodesThat(left, func(n *node) bool { return n.hasSecret(secondSecret) })
			asking := nodesThat(left, func(n *node) bool { return n.edgeHealth().Asks != "" })
			return len(reached) > 1 || len(reached) == 1 && len(asking) == len(left)-1
		})
		if len(reached) == 1 && len(left) > 1 {
			r.waitReason(ds("edge"), status.Waiting, len(left)-1)
		}
		left = nodesThat(left, func(n *node) bool { return n != reached[0] })
		if early := nodesThat(left, func(n *node) bool { return n.hasSecret(secondSecret) }); len(early) > 0 {
			r.t.Fatalf("%s has the secret while %s is unavailable", early[0].name, reached[0].name)
		}
		reached[0].passWith(secondSecret)
	}
	r.waitReason(ds("edge"), status.Running, 3)
	r.waitOpen()
}

// breakOneNode returns the nodes that a bad secret has spared.
func (r *rotation) breakOneNode() (spared []*node) {
	r.t.Helper()
	r.store(badSecret)
	testrig.EventuallyNil(r.t, "a page with the pod's last words", func() error {
		if open := r.pager.Open(); len(open) != 1 || open[0].Severity != "critical" || !strings.Contains(fmt.Sprint(open), "refused *** after ***") {
			return fmt.Errorf("the incidents are %+v", open)
		}
		return nil
	})
	r.waitReason(ds("edge"), status.Waiting, 2)
	spared = nodesThat(r.nodes, func(n *node) bool { return n.edgeHealth().Status == nodeinfo.Passing && n.edgeHealth().Asks != "" })
	if len(spared) != 2 {
		r.t.Fatalf("%d nodes are spared", len(spared))
	}
	return spared
}

// wantNoSecret looks wherever somebody other than the pod could.
func (r *rotation) wantNoSecret() {
	r.t.Helper()
	texts := map[string]string{"the farm's log": r.farm.Output(), "the pager": fmt.Sprint(r.pager.Incidents())}
	for _, key := range slices.DeleteFunc(r.Keys(""), func(key string) bool { return key == secretKey }) {
		texts[key], _ = r.Get(key)
	}
	pages := []string{"/", "/ds/edge", "/metrics"}
	for _, n := range r.nodes {
		pages = append(pages, "/node/"+n.name)
		texts[n.name+"'s log"] = n.Output()
		texts[n.name+"'s dsfarm logs"], _ = r.run("logs", "edge", "--root", n.root)
		r.must(filepath.WalkDir(n.root, func(path string, entry fs.DirEntry, _ error) error {
			own := []string{n.edgeFile("key"), filepath.Join(n.root, "files"), filepath.Join(n.root, "secrets"), filepath.Join(n.root, "logs")}
			if entry != nil && entry.Type().IsRegular() && !slices.ContainsFunc(own, func(place string) bool { return strings.HasPrefix(path, place) }) {
				text, _ := os.ReadFile(path) // It may have been a temporary file.
				texts[path] = string(text)
			}
			return nil
		}))
	}
	for _, page := range pages {
		r.farm.waitPage(page, http.StatusOK, "")
		_, texts[page] = r.farm.get(page)
	}
	wantText(r.t, fmt.Sprint(texts), "refused *** after ***\n")
	for where, text := range texts {
		for _, value := range []string{firstSecret, secondSecret, badSecret} {
			if strings.Contains(text, value[5:]) {
				r.t.Errorf("%s is in %s: %s", value, where, text)
			}
		}
	}
}

// rebootAlone starts a node afresh, and expects the secret that was last applied to it.
func (r *rotation) rebootAlone(n *node) {
	r.t.Helper()
	n.end(syscall.SIGKILL)
	n.stopPods()
	r.must(os.Remove(n.edgeFile("key")))
	n.start()
	n.waitSecret(secondSecret)
}

// goThroughItAll has a good rotation, a bad one and its repair. Then, with a change that
// the farm has not admitted, a node reboots while no server answers.
func (r *rotation) goThroughItAll(stopSource func()) {
	r.t.Helper()
	r.rotateWithinTheBudget()
	spared := r.breakOneNode()
	r.wantNoSecret()

	r.store(secondSecret)
	r.waitReason(ds("edge"), status.Running, 3)
	r.waitOpen()

	r.farm.stop()
	r.store(badSecret)
	testrig.Eventually(r.t, "an ask", func() bool { return spared[0].edgeHealth().Asks != "" })
	stopSource()
	r.Kill()
	r.rebootAlone(spared[0])
}

func TestASecretRotatesWithinTheBudgetAndABadOneCostsOneNode(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startRotation("consul: "+secretKey, func(value string) { f.Put(secretKey, value+"\n") }).goThroughItAll(func() {})
}
