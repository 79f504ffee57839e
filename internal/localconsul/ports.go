package localconsul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const loopback = "127.0.0.1"

// Ports come in blocks from below the range that Linux and macOS give to
// outgoing connections and to listeners on port 0, so neither can take one
// between our check and Consul's bind. Listening on a block's first port
// reserves it against every other process that uses this package.
const (
	firstBlock = 22000
	blockSize  = 4
	blockCount = 2500
	blockTries = 200
)

// ErrPortTaken is wrapped by the error for a port that something else listens on.
var ErrPortTaken = errors.New("already in use")

type ports struct{ reservation, http, rpc, serf int }

// choosePorts reserves free ports until the listener is closed.
// A non-zero httpPort replaces the block's own.
func choosePorts(httpPort int) (ports, net.Listener, error) {
	var err error
	for range blockTries {
		base := firstBlock + blockSize*rand.N(blockCount)
		if base <= httpPort && httpPort < base+blockSize {
			continue
		}
		p := ports{reservation: base, http: base + 1, rpc: base + 2, serf: base + 3}
		var reservation net.Listener
		reservation, err = listen(p.reservation)
		if err != nil {
			continue
		}
		err = p.checkFree()
		if err == nil {
			p.http = cmp.Or(httpPort, p.http)
			return p, reservation, nil
		}
		_ = reservation.Close()
	}
	return ports{}, nil, fmt.Errorf("found no free ports for Consul: %w", err)
}

// awaitFree allows a moment for the ports to come free: a child that another
// goroutine is starting holds a copy of each of our sockets until it execs,
// including those of an earlier check.
func (p ports) awaitFree(ctx context.Context) error {
	err := p.checkFree()
	for try := 0; try < 20 && errors.Is(err, ErrPortTaken); try++ {
		if err := pace.Sleep(ctx, 25*time.Millisecond); err != nil {
			return err
		}
		err = p.checkFree()
	}
	return err
}

func (p ports) checkFree() error {
	if err := errors.Join(checkFree(p.http), checkFree(p.rpc), checkFree(p.serf)); err != nil {
		return err
	}
	gossip, err := net.ListenPacket("udp", address(p.serf))
	if err != nil {
		return portError(p.serf, err)
	}
	return gossip.Close()
}

func checkFree(port int) error {
	listener, err := listen(port)
	if err != nil {
		return err
	}
	return listener.Close()
}

func listen(port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		return nil, portError(port, err)
	}
	return listener, nil
}

func portError(port int, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d on %s is %w: stop what listens there, or choose another port", port, loopback, ErrPortTaken)
	}
	return fmt.Errorf("cannot use port %d: %w", port, err)
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
