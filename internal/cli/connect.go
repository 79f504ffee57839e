package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// consulFlags returns the flags of Consul's own command, and --prefix.
func consulFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("consul", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.String("http-addr", "", "Consul's address (default $CONSUL_HTTP_ADDR, else localhost:8500)")
	flags.String("token", "", "Consul ACL token (default $CONSUL_HTTP_TOKEN)")
	flags.String("token-file", "", "file that holds the token (default $CONSUL_HTTP_TOKEN_FILE)")
	flags.String("ca-file", "", "CA certificate for TLS (default $CONSUL_CACERT)")
	flags.String("ca-path", "", "folder of CA certificates (default $CONSUL_CAPATH)")
	flags.String("client-cert", "", "client certificate (default $CONSUL_CLIENT_CERT)")
	flags.String("client-key", "", "client key (default $CONSUL_CLIENT_KEY)")
	flags.String("tls-server-name", "", "name to expect in Consul's certificate (default $CONSUL_TLS_SERVER_NAME)")
	flags.String("datacenter", "", "Consul datacenter (default: that of the Consul agent)")
	flags.String("prefix", os.Getenv("DSFARM_PREFIX"), "folder in Consul KV that holds every key (default $DSFARM_PREFIX)")
	return flags
}

// addConsulFlags lets every command take Consul's flags, before or after its
// name. Help pages point to one topic in place of listing them.
func addConsulFlags(root *cobra.Command) {
	flags := consulFlags()
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	root.PersistentFlags().AddFlagSet(flags)
	root.SetUsageTemplate(strings.TrimRight(root.UsageTemplate(), "\n") +
		"\n\nFor --http-addr, --token, --prefix and Consul's other flags, see 'dsfarm help consul'.\n")
}

func newConsulTopic() *cobra.Command {
	return &cobra.Command{
		Use:    "consul",
		Short:  "How to reach Consul",
		Hidden: true,
		Long: "Commands reach Consul as the consul program does. These flags go before or after\nthe command's name.\n\n" +
			consulFlags().FlagUsages() + `
Examples:
  CONSUL_HTTP_ADDR=https://consul.example:8501 dsfarm get ds
  dsfarm --http-addr consul.example:8500 --prefix staging get ds`,
	}
}

// refuseConsulFlags is for a command that might seem to obey them, and does not.
func refuseConsulFlags(cmd *cobra.Command, why string) (err error) {
	consulFlags().VisitAll(func(flag *pflag.Flag) {
		if cmd.Flags().Changed(flag.Name) {
			err = usagef("%s takes no --%s: %s", cmd.Name(), flag.Name, why)
		}
	})
	return err
}

// consulConfig returns what Consul's flags say.
func consulConfig(cmd *cobra.Command) (consul.Config, error) {
	flag := func(name string) string { return cmd.Root().PersistentFlags().Lookup(name).Value.String() }
	prefix, err := keys.ParsePrefix(flag("prefix"))
	if err != nil {
		return consul.Config{}, usageError{err}
	}
	return consul.Config{
		Address: flag("http-addr"), Token: flag("token"), TokenFile: flag("token-file"),
		CAFile: flag("ca-file"), CAPath: flag("ca-path"), ClientCert: flag("client-cert"), ClientKey: flag("client-key"),
		TLSServerName: flag("tls-server-name"), Datacenter: flag("datacenter"), Prefix: prefix,
	}, nil
}

// connect returns a client, which lasts as long as the process. It makes no request.
func connect(cmd *cobra.Command) (*consul.Client, error) {
	cfg, err := consulConfig(cmd)
	if err != nil {
		return nil, err
	}
	return consul.New(cfg)
}
