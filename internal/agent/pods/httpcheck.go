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

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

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
