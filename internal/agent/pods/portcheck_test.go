package pods

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

const nodeAddress = "127.0.0.2"

// reserve binds a port without listening, so that a check is refused there and reaches no stranger.
func reserve(t *testing.T, host string, port int) error {
	t.Helper()
	address := netip.MustParseAddr(host)
	family, place := syscall.AF_INET6, syscall.Sockaddr(&syscall.SockaddrInet6{Port: port, Addr: address.As16()})
	if address.Is4() {
		family, place = syscall.AF_INET, &syscall.SockaddrInet4{Port: port, Addr: address.As4()}
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	syscall.CloseOnExec(fd)
	t.Cleanup(func() { must(t, syscall.Close(fd)) })
	return syscall.Bind(fd, place)
}

func hasIPv6(t *testing.T) bool { return reserve(t, "::1", 0) == nil }

// serveOn returns the port of a server on host. No other address that a check tries has one.
func serveOn(t *testing.T, host string, secure bool, handler http.HandlerFunc) int {
	t.Helper()
	server := &httptest.Server{Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	testrig.EventuallyNil(t, "a port that is free on every address", func() (err error) {
		server.Listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
		must(t, err)
		for _, other := range []string{"127.0.0.1", nodeAddress, "::1"} {
			if other == host || other == "::1" && !hasIPv6(t) {
				continue
			}
			if err := reserve(t, other, portOf(server)); err != nil {
				must(t, server.Listener.Close())
				return err
			}
		}
		return nil
	})
	if secure {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return portOf(server)
}

// routes answers as the path says.
func routes(w http.ResponseWriter, r *http.Request) {
	onlyIf := func(fine bool) {
		if !fine {
			w.WriteHeader(http.StatusNotFound)
		}
	}
	switch kind, rest, _ := strings.Cut(r.URL.Path[1:], "/"); kind {
	case "method":
		onlyIf(r.Method == rest)
	case "host":
		onlyIf(strings.HasPrefix(r.Host, rest+":"))
	case "to":
		http.Redirect(w, r, "/"+rest, http.StatusFound)
	case "away":
		http.Redirect(w, r, "http://login.invalid/sick", http.StatusFound)
	case "loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case "unchanged":
		w.WriteHeader(http.StatusNotModified)
	case "sick":
		if onlyIf(r.Method == http.MethodGet); r.Method == http.MethodGet {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
}

func TestCheckPort(t *testing.T) {
	t.Parallel()
	plain, secure, onNode := serveOn(t, "127.0.0.1", false, routes), serveOn(t, "127.0.0.1", true, routes), serveOn(t, nodeAddress, false, routes)
	const passes = "<nil>"
	at := func(port int, fields string) string {
		return fmt.Sprintf("{id: a, status: {port: %d, %s}}", port, fields)
	}
	cases := map[string]string{
		at(plain, "http: true, path: /method/GET"):  passes,
		at(plain, "http: true, path: /method/HEAD"): passes,
		at(plain, "http: true, path: /sick"):        "answered 503",
		at(plain, "http: true, path: /unchanged"):   passes,
		at(plain, "http: true, path: /to/to/fine"):  passes,
		at(plain, "http: true, path: /to/sick"):     "answered 503",
		at(plain, "http: true, path: /away"):        passes,
		at(plain, "http: true, path: /loop"):        "redirected more than 10 times",
		at(plain, "path: /"):                        "set status.http",
		at(plain, "tcp: true"):                      passes,
		at(secure, "path: /"):                       passes,
		at(secure, "http: true"):                    "answered 400",
		at(-1, "http: true"):                        "do not make a URL",

		at(plain, "http: true, path: /host/localhost, localhost_only: true"): passes,
		at(onNode, "http: true, path: /host/test-node"):                      passes,
		at(onNode, "http: true, path: /host/"+nodeAddress):                   passes,
		at(onNode, "http: true, localhost_only: true"):                       "connection refused",
		at(onNode, "tcp: true"):                                              passes,
		at(onNode, "tcp: true, host: "+nodeAddress):                          passes,
		at(plain, "tcp: true, host: "+nodeAddress):                           "connection refused",
	}
	if hasIPv6(t) {
		six := serveOn(t, "::1", false, routes)
		cases[at(six, "http: true")] = passes
		cases[at(six, "http: true, localhost_only: true")] = passes
		cases[at(six, "http: true, host: '[::1]'")] = passes
	}
	for text, want := range cases {
		status := parse(t, text).Status
		ctx, cancel := context.WithTimeout(t.Context(), testrig.Deadline)
		if got := fmt.Sprint(checkPort(ctx, status, targets(status, "test-node", netip.MustParseAddr(nodeAddress)))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
		cancel()
	}
}

func TestAHEADThatHangsDoesNotHideAGETThatPasses(t *testing.T) {
	t.Parallel()
	port := serveOn(t, "127.0.0.1", false, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			<-r.Context().Done()
		}
	})
	status := manifest.Status{Port: port, HTTP: true}
	testrig.EventuallyNil(t, "a pass", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		return checkPort(ctx, status, targets(status, "test-node", netip.Addr{}))
	})
}

func TestAPodThatListensOnlyOnTheNodesAddressPasses(t *testing.T) {
	t.Parallel()
	port := serveOn(t, nodeAddress, false, routes)
	for _, fields := range []string{"http: true", `tcp: true, host: "${{ node.address }}"`} {
		n := startNode(t, Config{Address: func() netip.Addr { return netip.MustParseAddr(nodeAddress) }})
		n.awaitHealth(n.ensure(shell(idle, fmt.Sprintf("status: {port: %d, %s}", port, fields))), nodeinfo.Passing)
	}
}
