package cli

import (
	"os"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/internal/logging"
)

// consulFlags are the flags of Consul's own command, and --prefix.
type consulFlags struct {
	settings consul.Config
	prefix   string
}

func (f *consulFlags) register(cmd *cobra.Command) {
	flags, s := cmd.Flags(), &f.settings
	flags.StringVar(&s.Address, "http-addr", "", "Consul's address (default $CONSUL_HTTP_ADDR, else localhost:8500)")
	flags.StringVar(&s.Token, "token", "", "Consul ACL token (default $CONSUL_HTTP_TOKEN)")
	flags.StringVar(&s.TokenFile, "token-file", "", "file that holds the token (default $CONSUL_HTTP_TOKEN_FILE)")
	flags.StringVar(&s.CAFile, "ca-file", "", "CA certificate for TLS (default $CONSUL_CACERT)")
	flags.StringVar(&s.CAPath, "ca-path", "", "folder of CA certificates (default $CONSUL_CAPATH)")
	flags.StringVar(&s.ClientCert, "client-cert", "", "client certificate (default $CONSUL_CLIENT_CERT)")
	flags.StringVar(&s.ClientKey, "client-key", "", "client key (default $CONSUL_CLIENT_KEY)")
	flags.StringVar(&s.TLSServerName, "tls-server-name", "", "name to expect in Consul's certificate (default $CONSUL_TLS_SERVER_NAME)")
	flags.StringVar(&s.Datacenter, "datacenter", "", "Consul datacenter (default: that of the Consul agent)")
	flags.StringVar(&f.prefix, "prefix", os.Getenv("DSFARM_PREFIX"), "folder in Consul KV that holds every key ($DSFARM_PREFIX)")
}

func (f *consulFlags) config() (consul.Config, error) {
	cfg := f.settings
	var err error
	if cfg.Prefix, err = keys.ParsePrefix(f.prefix); err != nil {
		return cfg, usageError{err}
	}
	return cfg, nil
}

// logFlags are the flags of a command that runs for long.
type logFlags struct{ format, level string }

func (f *logFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "log-format", "text", "text or json")
	cmd.Flags().StringVar(&f.level, "log-level", "info", "debug, info, warn or error")
}

func (f *logFlags) logger(cmd *cobra.Command) (*logrus.Logger, error) {
	log, err := logging.New(cmd.ErrOrStderr(), f.format, f.level)
	if err != nil {
		return nil, usageError{err}
	}
	return log, nil
}
