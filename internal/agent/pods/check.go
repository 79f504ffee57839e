package pods

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const (
	checkEvery   = time.Second
	checkTimeout = 5 * time.Second
	// recheckAfter is the pace while the verdict is in doubt.
	recheckAfter = 200 * time.Millisecond
)

// next is the verdict after one more result. failures counts those in a row,
// and young says that the pod is still in its start-up window.
func (v verdict) next(result verdict, failures int, young bool) verdict {
	switch {
	case result.Status == nodeinfo.Passing:
		return result
	case v.Status == "" && young, v.Status == nodeinfo.Passing && failures < 2:
		return v
	case v.Status == nodeinfo.Critical && v.Cause == result.Cause:
		return v // Output that differs each time is not news.
	}
	return result
}

func (p *pod) keepChecking(ctx context.Context, r *release) {
	failures := 0
	for pause := time.Duration(0); pace.Sleep(ctx, pause) == nil; {
		var before time.Time
		var up bool
		p.locked(func() { before, up = r.upSince() })
		if !up {
			pause = recheckAfter
			continue
		}
		result := p.check(ctx, r)
		if ctx.Err() != nil {
			return
		}
		failures++
		if result.Status == nodeinfo.Passing {
			failures = 0
		}
		p.locked(func() {
			// A result for a process that has since exited says nothing of the next.
			if since, up := r.upSince(); up && since.Equal(before) {
				if next := r.Check.next(result, failures, time.Since(since).Abs() < p.runner.cfg.StartupWindow); next != r.Check {
					r.Check = next
					p.dirty.Ring()
				}
			}
			pause = checkEvery
			if r.Check.Status != result.Status {
				pause = recheckAfter
			}
		})
	}
}

// upSince returns the latest start of a process, and whether none is down.
func (r *release) upSince() (since time.Time, up bool) {
	for _, p := range r.Processes {
		if !p.State.runs() && p.State != finished {
			return time.Time{}, false
		}
		if p.Started.After(since) {
			since = p.Started
		}
	}
	return since, true
}

// check passes only if the port and the command both do, of those that are given.
func (p *pod) check(ctx context.Context, r *release) verdict {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	status := r.Manifest.Status
	var output tailBuffer
	var err error
	if status.Port != 0 {
		err = checkHTTP(ctx, status, string(p.runner.cfg.Node))
	}
	if err == nil && len(status.Command) > 0 {
		var exit proc.Exit
		exit, err = proc.Run(ctx, p.command(r, nil, status.Command), &output)
		if err == nil && !exit.Success() {
			err = fmt.Errorf("its command %s", exit)
		}
	}
	if err == nil {
		return verdict{Status: nodeinfo.Passing}
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("no answer within %s", checkTimeout)
	}
	return verdict{Status: nodeinfo.Critical, Cause: err.Error(), Output: excerpt(string(output), r.Manifest.Manifest)}
}

func checkHTTP(ctx context.Context, status manifest.Status, node string) error {
	scheme, host, port := "https", node, strconv.Itoa(status.Port)
	if status.HTTP {
		scheme = "http"
	}
	if status.LocalhostOnly || node == "" {
		host = "localhost"
	}
	transport := &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: status.LocalhostOnly},
		DialContext: func(_ context.Context, network, _ string) (net.Conn, error) {
			var dialer net.Dialer
			conn, err := dialer.DialContext(ctx, network, net.JoinHostPort("localhost", port))
			if err != nil && isThisMachine(host) {
				return dialer.DialContext(ctx, network, net.JoinHostPort(host, port))
			}
			return conn, err
		},
	}
	var code int
	for _, method := range []string{http.MethodHead, http.MethodGet} {
		request, err := http.NewRequestWithContext(ctx, method, scheme+"://"+net.JoinHostPort(host, port)+status.Path, nil)
		if _, bad := errors.AsType[*url.Error](err); bad {
			return errors.New("status.port and status.path do not make a URL")
		} else if err != nil {
			return err
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return fmt.Errorf("port %s: %s", port, httpCause(err))
		}
		_ = response.Body.Close() // Only the status counts.
		code = response.StatusCode
		if code != http.StatusMethodNotAllowed && code != http.StatusNotImplemented {
			break
		}
	}
	if code/100 != 2 {
		return fmt.Errorf("port %s answered %d %s", port, code, http.StatusText(code))
	}
	return nil
}

// httpCause leaves out local ports, times and the server's own words, which may
// differ at each check.
func httpCause(err error) string {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "it does not speak HTTPS; set status.http to true"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not valid for the node's name; replace it, or set status.localhost_only to true"
	}
	if inner, ok := errors.AsType[*net.OpError](err); ok && inner.Op == "dial" {
		return inner.Err.Error()
	}
	return "it gave no HTTP answer"
}

// isThisMachine keeps a check from reaching another host that happens to have
// the node's name.
func isThisMachine(name string) bool {
	hostname, err := os.Hostname()
	short := func(name string) string { return strings.ToLower(strings.SplitN(name, ".", 2)[0]) }
	return err == nil && short(hostname) == short(name)
}

// tailBuffer keeps the end of what is written to it.
type tailBuffer []byte

func (b *tailBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(0, len(*b)-tailBytes):]
	return len(p), nil
}
