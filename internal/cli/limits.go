package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/farm"
)

// limitFlags cap a farm's load on a Consul that has other tenants.
type limitFlags struct {
	caps     farm.Limits
	readRate host.Size
}

func (f *limitFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.readRate = mirror.DefaultReadRate
	flags.IntVar(&f.caps.Watches, "max-watches", mirror.DefaultWatches, "most blocking queries, each a connection to Consul; the trees need 23 whatever it says")
	flags.Var(&f.readRate, "max-read-rate", "bytes a second to read from Consul in following changes")
	flags.IntVar(&f.caps.Writers, "max-writers", farm.DefaultWriters, "most full transactions in flight")
	flags.IntVar(&f.caps.WriteRate, "max-write-rate", farm.DefaultWriteRate, "most pods to change a second")
}

func (f *limitFlags) limits() (farm.Limits, error) {
	caps := f.caps
	caps.ReadRate = int(f.readRate)
	if min(caps.Watches, caps.ReadRate, caps.Writers, caps.WriteRate) < 1 {
		return caps, usageError{errors.New("--max-watches, --max-read-rate, --max-writers and --max-write-rate must each be at least 1")}
	}
	return caps, nil
}
