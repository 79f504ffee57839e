// Command getconsul prints the path of a Consul binary, fetching one if it must.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

func main() {
	opts := localconsul.FindOptions{Progress: os.Stderr}
	flag.StringVar(&opts.Dir, "dir", "build/tools", "folder that keeps a fetched Consul")
	flag.StringVar(&opts.ReleasesURL, "releases-url", "", "mirror of HashiCorp's release site")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	path, err := localconsul.Find(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(path)
}
