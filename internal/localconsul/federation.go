package localconsul

import (
	"context"
	"encoding/json"
	"errors"
	"net"
)

// Datacenter is the one server of a datacenter, with a port for gossip with the others.
type Datacenter struct {
	*Server
	wan            ports
	wanReservation net.Listener
}

type datacenterSettings struct {
	Datacenter       string         `json:"datacenter"`
	Ports            map[string]int `json:"ports"`
	RetryJoinWAN     []string       `json:"retry_join_wan,omitempty"`
	RetryIntervalWAN string         `json:"retry_interval_wan"`
}

// StartDatacenter starts a server that federates with some others. It returns once the
// server takes writes, which may be before the others know it.
func StartDatacenter(ctx context.Context, cfg Config, name string, others ...*Datacenter) (*Datacenter, error) {
	if cfg.Extra != "" {
		return nil, errors.New("a federated server takes no extra configuration")
	}
	wan, reservation, err := choosePorts(0)
	if err != nil {
		return nil, err
	}
	settings := datacenterSettings{Datacenter: name, Ports: map[string]int{"serf_wan": wan.serf}, RetryIntervalWAN: "200ms"}
	for _, other := range others {
		settings.RetryJoinWAN = append(settings.RetryJoinWAN, address(other.wan.serf))
	}
	extra, _ := json.Marshal(settings) // strings, numbers and maps of them always encode
	cfg.Extra = string(extra)
	server, err := Start(ctx, cfg)
	if err != nil {
		_ = reservation.Close()
		return nil, err
	}
	return &Datacenter{Server: server, wan: wan, wanReservation: reservation}, nil
}

// Stop ends the server, and gives up all its ports.
func (d *Datacenter) Stop() {
	d.Server.Stop()
	_ = d.wanReservation.Close()
}
