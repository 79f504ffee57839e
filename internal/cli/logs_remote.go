package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/agent/logtail"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/orders"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// remoteLogs are the flags with which logs reads another node's output.
type remoteLogs struct {
	node    string
	raw     bool
	timeout time.Duration
}

func (r *remoteLogs) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.node, "node", "", "ask this node's agent, through Consul")
	cmd.Flags().BoolVar(&r.raw, "raw", false, "print control characters as they are")
	cmd.Flags().DurationVar(&r.timeout, "timeout", 30*time.Second, "with --node, how long to wait for the agent")
	cmd.MarkFlagsMutuallyExclusive("node", "follow")
	cmd.MarkFlagsMutuallyExclusive("node", "root")
}

// query reads the argument, a pod id or a set, and the flags.
func (r *remoteLogs) query(cmd *cobra.Command, arg string, pod logtail.Pod) (q admin.LogsQuery, err error) {
	q.Tail, q.Timeout = orders.Tail{Lines: pod.Lines, Process: pod.Process}, r.timeout
	if !cmd.Flags().Changed("tail") {
		q.Lines = orders.DefaultLines
	}
	switch {
	case q.Lines < 0 || q.Lines > orders.MaxLines:
		err = usagef("--tail is %d; with --node, give a count from 0 to %d", q.Lines, orders.MaxLines)
	case len(q.String()) > orders.MaxNoteBytes:
		err = usagef("--process is too long to be the name of one")
	case q.Timeout <= 0:
		err = errNoTimeout
	case strings.Contains(arg, "/"):
		q.Set, err = parseSet(arg)
	case types.CheckName(arg) != nil:
		err = usageError{types.CheckName(arg)}
	default:
		q.Pod = types.PodID(arg)
	}
	if err == nil {
		q.Node, err = parseNode(r.node)
	}
	return q, err
}

// print escapes control characters even for a pipe, which may end at a terminal.
func (r *remoteLogs) print(cmd *cobra.Command, arg string, pod logtail.Pod) error {
	q, err := r.query(cmd, arg, pod)
	if err != nil {
		return err
	}
	s, err := onlySite(cmd)
	if err != nil {
		return err
	}
	o := admin.Operator{Client: s.client}
	logs, err := o.Logs(cmd.Context(), q)
	if err != nil {
		return withExitCode(s, err)
	}
	if logs.Cut {
		notes(cmd).Printf("Earlier lines are left out, because a reply holds %d KiB.\n", orders.MaxReplyBytes>>10)
	}
	if !r.raw {
		logs.Text = words.SafeLines(strings.ReplaceAll(logs.Text, "\r\n", "\n"))
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), logs.Text)
	return err
}
