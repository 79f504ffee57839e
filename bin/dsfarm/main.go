// Command dsfarm keeps daemons running on the hosts of a Consul fleet.
package main

import (
	"os"

	"github.com/dsfarm/dsfarm/internal/cli"
)

func main() { os.Exit(cli.Main()) }
