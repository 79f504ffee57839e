package localconsul

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
)

// StartCluster starts on-disk servers that form one Raft cluster, each in a
// folder under dir, and returns once all take writes. Restart waits for a
// quorum, so restart the servers of a lost one at the same time.
func StartCluster(ctx context.Context, binary, dir string, size int) (_ []*Server, err error) {
	v, err := readVersion(ctx, binary)
	if err != nil {
		return nil, err
	}
	var servers []*Server
	defer func() {
		if err != nil {
			abandon(servers)
		}
	}()
	var peers []string
	for range size {
		s := &Server{}
		s.ports, s.reservation, err = choosePorts(0)
		if err != nil {
			return nil, err
		}
		servers, peers = append(servers, s), append(peers, address(s.ports.serf))
	}
	var group errgroup.Group
	for i, s := range servers {
		name := fmt.Sprintf("consul%d", i+1)
		extra, _ := json.Marshal(memberSettings{ // strings, numbers and maps of them always encode
			NodeName: name, BootstrapExpect: size,
			RetryJoin: slices.Delete(slices.Clone(peers), i, i+1), RetryInterval: "200ms",
			// A killed server must stay a voter, or it would not count towards a quorum on its return.
			Autopilot: map[string]bool{"cleanup_dead_servers": false},
			// Every client comes from the one loopback address.
			Limits: map[string]int{"http_max_conns_per_client": 2000},
		})
		s.cfg = Config{Binary: binary, Dir: filepath.Join(dir, name), OnDisk: true, Extra: string(extra)}
		group.Go(func() (err error) {
			s.args, err = writeConfig(s.cfg, s.ports, v)
			if err != nil {
				return err
			}
			return s.launch(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(errors.New("start a Consul cluster"), err)
	}
	return servers, nil
}

type memberSettings struct {
	NodeName        string          `json:"node_name"`
	Bootstrap       bool            `json:"bootstrap"`
	BootstrapExpect int             `json:"bootstrap_expect"`
	RetryJoin       []string        `json:"retry_join"`
	RetryInterval   string          `json:"retry_interval"`
	Autopilot       map[string]bool `json:"autopilot"`
	Limits          map[string]int  `json:"limits"`
}

func abandon(servers []*Server) {
	for _, s := range servers {
		if s.proc != nil {
			s.proc.Kill()
		}
		_ = s.reservation.Close()
	}
}

// RaftAddr returns the address by which Consul's status API names the server.
func (s *Server) RaftAddr() string { return address(s.ports.rpc) }
