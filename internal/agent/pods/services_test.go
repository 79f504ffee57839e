package pods

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const edgeService = "services: [{name: edge, port: 80}]"

func TestAChangeOfServicesAloneDisturbsNothing(t *testing.T) {
	t.Parallel()
	n, k := startNode(t, Config{}), kinds[0]
	pod := func(version int, services string) string {
		return k.reloadable(k.running(t, idle), `{command: [sh, -c, 'echo >> reloads']}`, version, services)
	}
	first := n.run(pod(1, ""))
	if s := n.run(pod(1, edgeService)); !slices.Equal(s.PIDs, first.PIDs) || len(s.Offer.Services) != 1 || read(n.home("reloads")) != "" {
		t.Errorf("it is %+v, after %+v", s, first)
	}
	// With a file as well, it is a reload.
	if s := n.run(pod(2, "")); !slices.Equal(s.PIDs, first.PIDs) || s.Offer.Services != nil || read(n.home("reloads")) != "\n" {
		t.Errorf("it is %+v, after %+v", s, first)
	}
}

func TestARevisionThatFailsToInstallLeavesTheOldServicesPassing(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	n.run(shell(idle, edgeService))
	s := n.awaitHealth(n.ensure(shell(idle, "    preflight: ['false']", "services: [{name: other, port: 80}]")), nodeinfo.Critical)
	if !s.Offer.Passing || s.Offer.Services[0].Name != "edge" {
		t.Errorf("the offer is %+v", s.Offer)
	}
}

func TestAPodRunsOnThroughItsDrainDelay(t *testing.T) {
	t.Parallel()
	awaited := make(chan struct{}, 4)
	n := startNode(t, Config{AwaitOffers: func(context.Context) { awaited <- struct{}{} }})
	first := n.run(shell(idle, "services: [{name: a, port: 80}, {name: b, port: 80, drain_delay: 10m}]"))
	<-awaited // before the first start
	n.Remove(testPod)
	for range 2 {
		<-awaited
		n.stop()
		if s := n.Pods(); len(s) != 1 || s[0].Offer.Services != nil || !alive(first.PIDs[0]) || !strings.Contains(read(n.root.stateFile(testPod)), `"disabling"`) {
			t.Fatalf("the pods are %+v", s)
		}
		n.start()
	}
}

func TestALostPodsServicesAreUnknown(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	n.run(shell(idle, edgeService))
	n.stop()
	must(t, os.Remove(n.root.stateFile(testPod)))
	n.start()
	if offer := n.Pods()[0].Offer; !offer.Unknown {
		t.Errorf("the offer is %+v", offer)
	}
}
