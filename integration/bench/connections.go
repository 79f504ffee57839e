package main

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const maxConnections = 150

// gauge follows the farm's connections as Consul counts them against its limit.
// That includes those which the farm has closed and Consul has not.
type gauge struct {
	peak atomic.Int64
	// paused is held while another program uses the farm's address.
	paused sync.Mutex
}

func (g *gauge) run(ctx context.Context, consul pid, port uint16) {
	proc, err := procfs.NewProc(int(consul))
	for was := 0; err == nil; err = pace.Sleep(ctx, 20*time.Millisecond) {
		g.paused.Lock()
		// The table of sockets is slow to read, and the number of open files is not.
		open, _ := proc.FileDescriptorsLen() // a process that has ended has none
		if peak := g.peak.Load(); open != was && int64(open) > peak {
			g.peak.Store(max(peak, accepted(port)))
		}
		was = open
		g.paused.Unlock()
	}
}

// accepted counts a server's open sockets from 127.0.0.1. The benchmark's own
// come from another address.
func accepted(port uint16) int64 {
	fs, _ := procfs.NewDefaultFS()
	sockets, _ := fs.NetTCP() //nolint:staticcheck // netlink would be one more dependency, for a rare read
	// A table that changes while it is read can list a socket twice.
	inodes := map[uint64]bool{}
	for _, s := range sockets {
		if s.LocalPort == uint64(port) && s.Inode != 0 && s.RemAddr.Equal(net.IPv4(127, 0, 0, 1)) {
			inodes[s.Inode] = true
		}
	}
	return int64(len(inodes))
}

func (g *gauge) row(fleet string) row {
	peak := g.peak.Load()
	return row{
		work: fleet + ": most connections to Consul", measured: strconv.FormatInt(peak, 10),
		target: fmt.Sprintf("at most %d", maxConnections), verdict: judge(peak <= maxConnections),
	}
}
