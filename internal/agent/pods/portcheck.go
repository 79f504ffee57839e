package pods

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const maxRedirects = 10

var errRedirects = fmt.Errorf("it redirected more than %d times", maxRedirects)

// A target is one way to reach a pod's port.
type target struct {
	// name is the host in a request's URL.
	name string
	// hosts are tried in order, until one takes the connection.
	hosts []string
}

// targets returns where a check may find the pod: by the node's name, as P2 asks, and by
// its address, as the kubelet does.
func targets(status manifest.Status, node string, address netip.Addr) []target {
	local := []string{"127.0.0.1", "::1"}
	switch {
	case status.Host != "":
		return []target{{status.Host, []string{status.Host}}}
	case status.LocalhostOnly:
		return []target{{"localhost", local}}
	}
	all := []target{{cmp.Or(node, "localhost"), local}}
	if host := address.String(); address.IsValid() {
		all[0].hosts = append(all[0].hosts, host)
		all = append(all, target{host, []string{host}})
	}
	if isThisMachine(node) {
		all[0].hosts = append(all[0].hosts, node)
	}
	return all
}

// checkPort passes if any of the targets does.
func checkPort(ctx context.Context, status manifest.Status, all []target) error {
	errs := firstToPass(ctx, all, func(ctx context.Context, t target) error {
		if status.TCP {
			return t.connect(ctx, status.Port)
		}
		// The answer to GET is the one to show, since a server may have no route for HEAD.
		if errs := firstToPass(ctx, []string{http.MethodHead, http.MethodGet}, func(ctx context.Context, method string) error {
			return t.request(ctx, status, method)
		}); errs != nil {
			return errs[1]
		}
		return nil
	})
	if errs == nil {
		return nil
	}
	return errs[0]
}

// firstToPass tries the choices in order, and returns nil once one passes, or else the error
// of each. When half of ctx's time has gone it tries all the rest, so one that hangs hides none.
func firstToPass[T any](ctx context.Context, choices []T, try func(context.Context, T) error) []error {
	deadline, _ := ctx.Deadline()
	ctx, passed := context.WithCancel(ctx)
	defer passed()
	patience, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	errs := make([]error, len(choices))
	var tries sync.WaitGroup
	for i, choice := range choices {
		if errs[i] = ctx.Err(); errs[i] != nil {
			continue
		}
		failed := make(chan struct{})
		tries.Go(func() {
			if errs[i] = try(ctx, choice); errs[i] == nil {
				passed()
			} else {
				close(failed)
			}
		})
		select {
		case <-failed:
		case <-patience.Done():
		}
	}
	if tries.Wait(); slices.Contains(errs, nil) {
		return nil
	}
	return errs
}

// dial returns the first host's error if none takes the connection.
func (t target) dial(ctx context.Context, port string) (_ net.Conn, first error) {
	for _, host := range t.hosts {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (t target) connect(ctx context.Context, port int) error {
	conn, err := t.dial(ctx, strconv.Itoa(port))
	if err != nil {
		return fmt.Errorf("port %d: %s", port, portCause(err))
	}
	_ = conn.Close() // The connection was the answer.
	return nil
}

func (t target) request(ctx context.Context, status manifest.Status, method string) error {
	scheme := "https"
	if status.HTTP {
		scheme = "http"
	}
	// A zone, as in fe80::1%eth0, is no part of a URL's host.
	name, _, _ := strings.Cut(t.name, "%")
	request, err := http.NewRequestWithContext(ctx, method, scheme+"://"+net.JoinHostPort(name, strconv.Itoa(status.Port))+status.Path, nil)
	if err != nil {
		return errors.New("status.host, status.port and status.path do not make a URL")
	}
	request.Header = http.Header{"User-Agent": {"dsfarm-check"}, "Accept": {"*/*"}}
	client := t.client(ctx)
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("port %d: %s", status.Port, portCause(err))
	}
	_ = response.Body.Close() // Only the status counts.
	if code := response.StatusCode; code < http.StatusOK || code >= http.StatusBadRequest {
		return fmt.Errorf("port %d answered %d %s", status.Port, code, http.StatusText(code))
	}
	return nil
}

// client connects only to t. Like the kubelet's, it takes any certificate, follows a
// redirect on the same host, and takes one to another host as the answer.
func (t target) client(ctx context.Context) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DisableKeepAlives: true,
			ForceAttemptHTTP2: true,
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
			// The transport's own context would outlive the check.
			DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
				_, port, err := net.SplitHostPort(address)
				if err != nil {
					return nil, err
				}
				return t.dial(ctx, port)
			},
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			switch {
			case next.URL.Hostname() != via[0].URL.Hostname():
				return http.ErrUseLastResponse
			case len(via) > maxRedirects:
				return errRedirects
			}
			return nil
		},
	}
}

// portCause leaves out local ports, times and the server's own words, which may
// differ at each check.
func portCause(err error) string {
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS || errors.Is(err, http.ErrSchemeMismatch) {
		return "it does not speak HTTPS; set status.http or status.tcp to true"
	}
	if errors.Is(err, errRedirects) {
		return errRedirects.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "status.host has no address; correct the name, or give an address"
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
