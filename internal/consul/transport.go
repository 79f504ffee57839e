package consul

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
)

const (
	// maxIdleConnections lets watches reuse their connections between queries.
	maxIdleConnections = 128
	// idleFor is how long those that a burst of requests opened are kept.
	idleFor     = 15 * time.Second
	dialTimeout = 10 * time.Second
	// A connection that has brought nothing for quietFor is probed, and is closed
	// if probeTimeout passes with no answer. The sum leaves time for a renewal on a
	// new connection before the session ends.
	quietFor     = 5 * time.Second
	probeTimeout = 5 * time.Second
	tcpProbes    = 5
)

// tuneTransport makes a connection that goes silent, as when a firewall forgets
// it, fail within seconds. Over TLS every request shares one HTTP/2 connection,
// which Go would go on using until TCP gives up, many minutes later.
func tuneTransport(transport *http.Transport) {
	transport.DisableCompression = true
	transport.MaxIdleConns = 0
	transport.MaxIdleConnsPerHost = maxIdleConnections
	transport.IdleConnTimeout = idleFor
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: quietFor, PingTimeout: probeTimeout}
	// HTTP/1 has no ping, so a watch there depends on TCP's.
	dialer := net.Dialer{
		Timeout:         dialTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: quietFor, Interval: probeTimeout / tcpProbes, Count: tcpProbes},
	}
	transport.DialContext = dialer.DialContext
}

// useSocket sends the requests for a unix:// address to its socket, and returns the
// socket's path. The library would put that path in each URL, as the host.
func useSocket(settings *api.Config) (path string, err error) {
	path, isSocket := strings.CutPrefix(settings.Address, "unix://")
	if !isSocket {
		return "", nil
	}
	if path == "" {
		return "", errors.New("the Consul address unix:// names no socket; set --http-addr or CONSUL_HTTP_ADDR to one such as unix:///run/consul.sock")
	}
	settings.Address = "localhost"
	settings.Transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	return path, nil
}
