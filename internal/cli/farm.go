package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/base/heap"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/farm/web"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
)

func newFarmCommand() *cobra.Command {
	var (
		logFlags                 logFlags
		configPath, listen, name string
		limits                   limitFlags
		profiling                bool
	)
	cmd := &cobra.Command{
		Use:   "farm",
		Short: "Serve the sets in Consul",
		Long: `Serve the sets in Consul: put their pods on the nodes that they select, report on
them, and page when something needs a person.

Run two or more. They share the sets and take over from one another.`,
		Example: `  dsfarm farm
  CONSUL_HTTP_ADDR=consul.example:8500 dsfarm farm --config farm.yaml --log-format json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg := farm.Config{Name: name, Version: version, Profiling: profiling}
			var err error
			cfg.Log, err = logFlags.logger(cmd)
			if err != nil {
				return err
			}
			cfg.Consul, err = consulConfig(cmd)
			if err != nil {
				return err
			}
			cfg.Limits, err = limits.limits()
			if err != nil {
				return err
			}
			go heap.Tune(cmd.Context())
			cfg.Reloads = reloads(cmd.Context(), configPath, cfg.Log)
			if configPath != "" {
				file, err := farmconfig.Load(configPath)
				if err != nil {
					return err
				}
				cfg.File = *file
			}
			if len(cfg.File.Senders) == 0 {
				cfg.Log.Warn("no pager is configured, so alerts go only to this log; see --config")
			}
			if cfg.Name == "" {
				host, _ := os.Hostname() // without it, the pid alone will do
				cfg.Name = fmt.Sprintf("%s:%d", host, os.Getpid())
			}
			listener, err := web.Listen(cmd.Context(), listen)
			if err != nil {
				return err
			}
			return web.ServeFarm(cmd.Context(), listener, cfg)
		},
	}
	cmd.Flags().StringVar(&configPath, "config", "", "farm.yaml, which says where alerts go; SIGHUP reads it again")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8585", "address for the farm's pages, /metrics, /healthz and /readyz")
	cmd.Flags().StringVar(&name, "name", "", "this farm's name in statuses and alerts (default host:pid)")
	cmd.Flags().BoolVar(&profiling, "pprof", false, "serve Go's profiles at /debug/pprof/")
	limits.register(cmd)
	logFlags.register(cmd)
	return cmd
}

// reloads reads farm.yaml at each SIGHUP, and passes on the readings that are good.
func reloads(ctx context.Context, path string, log logrus.FieldLogger) <-chan farmconfig.Config {
	hangups, files := make(chan os.Signal, 1), make(chan farmconfig.Config)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			if path == "" {
				log.Warn("there is nothing to reload; start the farm with --config")
				continue
			}
			file, err := farmconfig.Load(path)
			if err != nil {
				log.WithError(err).Error("cannot reload the configuration; keeping the old one")
				continue
			}
			select {
			case files <- *file:
			case <-ctx.Done():
				return
			}
		}
	}()
	return files
}
