package testrig

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay passes TCP connections on to an address without reading them, so TLS
// runs from end to end. It is safe for concurrent use.
type Relay struct {
	// Addr is the host and port to use in place of the target's.
	Addr string

	target string
	// accepted numbers the connections from 1. Those up to silenced carry nothing.
	accepted, silenced atomic.Int64
}

// StartRelay starts a relay to target, which is a host and port.
func StartRelay(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Addr: listener.Addr().String(), target: target}
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		group.Wait()
	})
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			number := r.accepted.Add(1)
			group.Go(func() { r.carry(ctx, client, number) })
		}
	})
	return r
}

// Silence makes every connection that is open now drop all bytes for good, as
// when a firewall forgets it. Neither end sees it close. New connections work.
func (r *Relay) Silence() { r.silenced.Store(r.accepted.Load()) }

func (r *Relay) carry(ctx context.Context, client net.Conn, number int64) {
	server, err := new(net.Dialer).DialContext(ctx, "tcp", r.target)
	if err != nil {
		_ = client.Close()
		return
	}
	closeBoth := func() { _, _ = client.Close(), server.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	silent := func() bool { return number <= r.silenced.Load() }
	var group sync.WaitGroup
	group.Go(func() { copyUnlessSilent(server, client, silent) })
	copyUnlessSilent(client, server, silent)
	group.Wait()
}

// copyUnlessSilent passes on bytes, and then the close, until from ends.
func copyUnlessSilent(to, from net.Conn, silent func() bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !silent() {
			_, _ = to.Write(buffer[:n]) // the other direction notices a close
			if err != nil {
				_ = to.Close()
			}
		}
		if err != nil {
			return
		}
	}
}
