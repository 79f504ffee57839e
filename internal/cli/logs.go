package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/agent/logtail"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// usualRoot is the agent's --root in the manual and the systemd unit.
const usualRoot = "/var/lib/dsfarm"

func newLogsCommand() *cobra.Command {
	var pod logtail.Pod
	var remote remoteLogs
	cmd := &cobra.Command{
		Use:   "logs POD | {POD | SET} --node NODE",
		Short: "Print the output of a pod, on this node or another",
		Long: `Print the output of a pod on this node, rotated files included. It needs neither
Consul nor a running agent. POD is the manifest's id. If the pod has several
processes, each line starts with the name of one. A removed pod's output stays
for the agent's --retain. For the agent's user, the pod's secrets are masked.

With --node, that node's agent sends the last 100 lines, or up to 2000 with --tail,
through Consul. A pod id that starts with a dash goes after --.`,
		Example: `  dsfarm logs logship --tail 50
  dsfarm logs logship -f --process main --root /srv/dsfarm
  dsfarm logs ds/logs --node web7`,
		Args: wantArgs(1, 1, "one pod id, such as logship"),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
			if entries, err := os.ReadDir(filepath.Join(pod.Root, "logs")); err == nil && len(args) == 0 {
				for _, entry := range entries {
					ids = append(ids, entry.Name())
				}
			}
			return ids, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("node") {
				return remote.print(cmd, args[0], pod)
			}
			if ref, err := parseSet(args[0]); err == nil {
				return usagef("logs takes a pod id, not a set, unless it is given --node; this shows the id: dsfarm get %s", ref)
			} else if err := types.CheckName(args[0]); err != nil {
				return usageError{err}
			} else if err := checkTail(pod.Lines); err != nil {
				return err
			}
			pod.ID = types.PodID(args[0])
			return printLogs(cmd, pod, remote.raw)
		},
	}
	cmd.Flags().StringVar(&pod.Root, "root", usualRoot, "the agent's --root")
	cmd.Flags().BoolVarP(&pod.Follow, "follow", "f", false, "go on printing, until Ctrl-C or the pod is removed")
	cmd.Flags().IntVar(&pod.Lines, "tail", logtail.All, "how many of each process's last lines to begin with; -1 is all")
	cmd.Flags().StringVar(&pod.Process, "process", "", "only this launchable or entry point")
	remote.register(cmd)
	return cmd
}

// printLogs gives a pipe the bytes as they were written, and a terminal safe text.
func printLogs(cmd *cobra.Command, pod logtail.Pod, raw bool) error {
	w, terminal := bufio.NewWriter(cmd.OutOrStdout()), printer(cmd).Terminal() && !raw
	err := pod.Read(cmd.Context(), func(stream string, line []byte) {
		text := logtail.Labelled(stream, line)
		if terminal {
			text = words.SafeLines(strings.TrimRight(text, "\r\n")) + "\n"
		}
		fmt.Fprint(w, text)
	}, w.Flush)
	err = errors.Join(err, w.Flush())
	switch {
	case errors.Is(err, logtail.ErrRemoved):
		notes(cmd).Printf("The pod was removed.\n")
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return notFoundf("%w", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run this as the agent's user", err)
	default:
		return err
	}
}
