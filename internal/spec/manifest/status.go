package manifest

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	defaultStatusPath = "/_status"
	maxHostBytes      = 253
	maxFailures       = 100
	minCheckTime      = 100 * time.Millisecond
	maxCheckInterval  = time.Hour
	maxCheckTimeout   = 10 * time.Minute
	maxCheckPatience  = 24 * time.Hour
)

// Status says how to check a pod's health.
type Status struct {
	Port int
	// TCP asks only for a connection to Port.
	TCP bool
	// Host, unless empty, is the one address or name at which Port is tried.
	Host string
	// HTTP selects plain HTTP over HTTPS.
	HTTP bool
	// Path starts with a slash.
	Path          string
	LocalhostOnly bool
	Command       []string
	Timing
}

// Timing says when a check runs, and what its failures lead to. A zero field leaves
// that to the agent.
type Timing struct {
	Interval time.Duration
	Timeout  time.Duration
	// Failures is how many in a row make a passing pod critical.
	Failures int
	// StartPeriod is how long a new process may take to pass for the first time.
	StartPeriod time.Duration
	// RestartAfter is how long the check fails before the pod is restarted. Zero is never.
	RestartAfter time.Duration
}

// HasCheck reports whether there is anything to check.
func (s Status) HasCheck() bool { return s.Port != 0 || len(s.Command) > 0 }

func (r *reader) status(node *yaml.Node) (Status, error) {
	var s Status
	err := r.fields(node, document.Table{
		"port":           document.Into(&s.Port, r.statusPort),
		"http":           document.Into(&s.HTTP, r.boolean),
		"path":           document.Into(&s.Path, text),
		"localhost_only": document.Into(&s.LocalhostOnly, r.boolean),
		"command":        document.Into(&s.Command, command),
		"tcp":            newField(r, "status.tcp", &s.TCP, document.Bool),
		"host":           newField(r, "status.host", &s.Host, checkHost),
		"interval":       newField(r, "status.interval", &s.Interval, durationUpTo(maxCheckInterval)),
		"timeout":        newField(r, "status.timeout", &s.Timeout, durationUpTo(maxCheckTimeout)),
		"failures":       newField(r, "status.failures", &s.Failures, failures),
		"start_period":   newField(r, "status.start_period", &s.StartPeriod, durationUpTo(maxCheckPatience)),
		"restart_after":  newField(r, "status.restart_after", &s.RestartAfter, durationUpTo(maxCheckPatience)),
	})
	r.checkArguments(node, "status.command", s.Command)
	return s, err
}

// statusPort keeps an impossible port. Dropping it would make the pod always pass.
func (r *reader) statusPort(node *yaml.Node) (int, error) {
	port, err := r.integer(node)
	if port < 0 || port > maxPort {
		r.warn(node.Line, "the status port is not from 1 to %d, so the pod cannot pass its check", maxPort)
	}
	return port, err
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

func checkHost(node *yaml.Node) (string, error) {
	host, err := document.String(node)
	host = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(host), "["), "]")
	_, notAddress := netip.ParseAddr(host)
	switch {
	case err != nil:
	case len(host) > maxHostBytes:
		err = fmt.Errorf("it is over the limit of %d bytes; write an address or a host's name", maxHostBytes)
	case notAddress != nil && !hostName.MatchString(host) && !strings.Contains(host, "${{"):
		err = document.Mismatch(node, `an address or a name with no scheme or port, such as 127.0.0.1 or "${{ node.address }}"`)
	}
	return host, err
}

func durationUpTo(limit time.Duration) func(*yaml.Node) (time.Duration, error) {
	return func(node *yaml.Node) (time.Duration, error) {
		d, err := document.Duration(node)
		if d != 0 && (d < minCheckTime || d > limit) {
			err = fmt.Errorf("%s is outside the limits; write from %s to %s, or 0 for the default", d, minCheckTime, limit)
		}
		return d, err
	}
}

func failures(node *yaml.Node) (int, error) {
	n, err := document.Int(node)
	if err == nil && (n < 1 || n > maxFailures) {
		err = fmt.Errorf("%d is outside the limits; write a number from 1 to %d", n, maxFailures)
	}
	return n, err
}

// judgeStatus notes the fields of m's status that the rest of m leaves with no effect.
func (r *reader) judgeStatus(node *yaml.Node, m *Manifest) {
	s := &m.Status
	if s.Port == 0 && (s.TCP || s.Host != "") {
		r.refuse(node, "status", errors.New("tcp and host need a port to check; add one, such as port: 8080"))
		s.TCP, s.Host = false, ""
	}
	switch {
	case s.Port == 0:
		r.warnIgnored(node, "there is no status.port", "http", "path", "localhost_only")
	case s.TCP:
		r.warnIgnored(node, "a tcp check sends no request", "http", "path")
	}
	if s.Host != "" {
		r.warnIgnored(node, "host says where to check", "localhost_only")
	}
	restartable := func(l Launchable) bool { return l.RestartPolicy == RestartAlways && !slices.Contains(m.Init, l.ID) }
	switch {
	case !s.HasCheck():
		r.warnIgnored(node, "status has no port or command to check", "interval", "timeout", "failures", "start_period", "restart_after")
	case !slices.ContainsFunc(m.Launchables, restartable):
		r.warnIgnored(node, "the pod has no launchable that may be restarted", "restart_after")
	}
}
