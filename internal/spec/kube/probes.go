package kube

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// A probe's defaults in Kubernetes.
const (
	defaultPeriod   = 10 * time.Second
	defaultTimeout  = time.Second
	defaultFailures = 3
)

// The limits of a manifest's status.
const (
	maxInterval = time.Hour
	maxTimeout  = 10 * time.Minute
	maxPatience = 24 * time.Hour
	maxFailures = 100
)

type probe struct {
	// test has the fields of a status that say what to try, and none that say when.
	test                   statusOut
	delay, period, timeout time.Duration
	failures               int
}

// patience is how long the probe may fail before the kubelet acts.
func (p probe) patience() time.Duration { return p.period * time.Duration(p.failures) }

var probeNames = []string{"readinessProbe", "livenessProbe", "startupProbe"}

// probes makes the pod's one check out of the probes of the first container that has any.
func (c *converter) probes(containers []container) {
	for _, container := range containers {
		for _, name := range probeNames {
			switch f := container.get(name); {
			case !f.asks():
			case c.out.Manifest.Status == nil:
				c.status(container, f)
			case c.ledger.uses[f.node] == unread:
				c.note(Dropped, f, "a pod has one check, and another probe is that")
			}
		}
	}
}

func (c *converter) status(container container, chosen field) {
	p, ok := c.probe(container, chosen)
	if !ok || p.test.Command != nil && !c.checkInside(container, chosen) {
		return
	}
	s, start := p.test, p.delay
	s.Interval, s.Timeout, s.Failures = duration(p.period), duration(p.timeout), min(p.failures, maxFailures)
	if f := container.get("startupProbe"); f.asks() {
		if startup, ok := c.probe(container, f); ok {
			start = max(start, startup.delay+startup.patience())
			c.remark(Changed, f, "it only sets status.start_period, the time that the pod's check has to pass")
		}
	}
	if f := container.get("livenessProbe"); f.asks() {
		if liveness, ok := c.probe(container, f); ok && reflect.DeepEqual(liveness.test, p.test) {
			s.RestartAfter, start = duration(min(liveness.patience(), maxPatience)), max(start, liveness.delay)
			c.remark(Changed, f, "it is status.restart_after, which restarts all of the pod's launchables")
		} else if ok {
			c.note(Dropped, f, "it tests something else than the pod's one check, so no failure restarts the pod; status.restart_after would")
		}
	}
	s.StartPeriod = duration(min(start, maxPatience))
	c.out.Manifest.Status = &s
}

// mainName is that of the launchable in which a status's command runs, if there are several.
const mainName scalar = "main"

// checkInside sees to it that a command runs in this container, and reports false if it cannot.
func (c *converter) checkInside(container container, f field) bool {
	all, name := c.out.Manifest.Launchables, scalar(container.get("name").text())
	switch {
	case name == mainName || len(all)-len(c.out.Manifest.Init) == 1:
	case all[mainName] != nil:
		c.note(Dropped, f, "a check's command would run in the container named %s", mainName)
		return false
	default:
		all[mainName] = all[name]
		delete(all, name)
		c.remark(Changed, container.field, "its launchable is named %s, since that is where a check's command runs", mainName)
	}
	return true
}

// probe returns false, after a note, if dsfarm has no such test.
func (c *converter) probe(container container, f field) (p probe, ok bool) {
	switch web, socket, rpc := f.get("httpGet"), f.get("tcpSocket"), f.get("grpc"); {
	case web.present():
		p.test = statusOut{
			Port: container.port(web), Host: c.spell(literal(web.get("host").text())), HTTP: web.get("scheme").text() != "HTTPS",
			Path: scalar("/" + strings.TrimPrefix(web.get("path").text(), "/")),
		}
	case socket.present():
		p.test = statusOut{Port: container.port(socket), Host: c.spell(literal(socket.get("host").text())), TCP: true}
	case rpc.present():
		p.test = statusOut{Port: container.port(rpc), TCP: true}
		c.note(Changed, rpc, "the check only connects to the port, and asks nothing over gRPC")
	case f.get("exec", "command").asks():
		p.test = statusOut{Command: c.arguments(f.get("exec", "command"), container.env)}
	default:
		c.note(Dropped, f, "dsfarm has no such check")
		return p, false
	}
	f.get("successThreshold").consumeIf("1")
	p.delay = seconds(f.get("initialDelaySeconds"), 0)
	p.period = atMost(c, f.get("periodSeconds"), seconds(f.get("periodSeconds"), defaultPeriod), maxInterval)
	p.timeout = atMost(c, f.get("timeoutSeconds"), seconds(f.get("timeoutSeconds"), defaultTimeout), maxTimeout)
	p.failures = cmp.Or(f.get("failureThreshold").count(), defaultFailures)
	if f.name != "startupProbe" {
		p.failures = atMost(c, f.get("failureThreshold"), p.failures, maxFailures)
	}
	p.failures = min(p.failures, int(maxPatience/time.Second))
	return p, true
}

func atMost[T int | time.Duration](c *converter, f field, value, limit T) T {
	if value > limit {
		c.note(Changed, f, "it is cut to dsfarm's limit of %v", limit)
	}
	return min(value, limit)
}

// port reads a test's, which is a number or the name of one of the container's.
func (c container) port(test field) int {
	f := test.get("port")
	port := c.ports[f.text()]
	if f.present() && port == 0 {
		port, _ = document.Int(f.node) // What is no number is refused below.
	}
	if !f.present() || port < 1 || port > 65535 {
		test.fail(fmt.Errorf("the port %s is no number from 1 to 65535, and none of the container's has that name; correct it", shown(f.text())))
	}
	return port
}
