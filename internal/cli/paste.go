package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// command returns a line to paste, which reaches Consul as this command did and acts in
// some datacenters. It never shows a token.
func (f federation) command(names []string, args ...string) string {
	line := slices.Concat([]string{"dsfarm"}, args, []string{"--" + datacentersFlag + "=" + strings.Join(names, ",")})
	line = append(shellWords(line), consulWords(f.cmd)...)
	if f.config.Token != "" {
		line = append(line, " # add your --token")
	}
	return strings.Join(line, " ")
}

// consulWords returns, for a shell, the Consul flags that a command has, except its token.
func consulWords(cmd *cobra.Command) []string {
	var line []string
	consulFlags().VisitAll(func(flag *pflag.Flag) {
		if value := cmd.Root().PersistentFlags().Lookup(flag.Name).Value.String(); value != "" && flag.Name != "token" {
			line = append(line, "--"+flag.Name+"="+value)
		}
	})
	return shellWords(line)
}

// shellWords quotes, in place, the words that need it.
func shellWords(line []string) []string {
	for i, word := range line {
		if !plainWord.MatchString(word) {
			line[i] = words.Quote(word)
		}
	}
	return line
}

var plainWord = regexp.MustCompile(`^[\w./,:=-]+$`)

// ownWords returns a command as it was given, without Consul's flags and --datacenters.
func ownWords(cmd *cobra.Command) []string {
	line := slices.Concat(strings.Fields(cmd.CommandPath())[1:], cmd.Flags().Args())
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name == datacentersFlag || consulFlags().Lookup(flag.Name) != nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			line = append(line, "--"+flag.Name+"="+value)
		}
	})
	return line
}
