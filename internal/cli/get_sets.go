package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func kindWords(kind types.Kind) (words []string, plural string) {
	if kind == types.ReplicationController {
		return controllerWords, "replication controllers"
	}
	return daemonSetWords, "daemon sets"
}

func newGetSetsCommand(kind types.Kind) *cobra.Command {
	words, plural := kindWords(kind)
	cmd := &cobra.Command{
		Use: words[0] + " [NAME]", Aliases: words[1:],
		Short: "List " + plural,
		Long: "List " + plural + `. STATE is that of the set's status, or "unserved" if no
farm holds its lock, or "pending" until the farm has seen its current spec.`,
		Example: fmt.Sprintf("  dsfarm get %s\n  dsfarm get %[1]s -l 'state!=converged'\n  dsfarm get %[1]s logs -o json", words[0]),
		Args:    wantArgs(0, 1, "at most one name"),
		ValidArgsFunction: completeArgs(func(ctx context.Context, client *consul.Client, typed string) []string {
			return namesUnder(ctx, client, keys.Tree(keys.Spec(types.SetRef{Kind: kind})), typed)
		}),
		RunE: runList(func(q listQuery) error { return getSets(q, kind) }),
	}
	addListFlags(cmd, "a `selector` on state, pod_id and cluster_name")
	return cmd
}

func getSets(q listQuery, kind types.Kind) error {
	ctx, request := q.ctx, view.Sets(kind)
	words, plural := kindWords(kind)
	var ref types.SetRef
	if q.name != "" {
		if !strings.Contains(q.name, "/") {
			q.name = words[0] + "/" + q.name
		}
		var err error
		ref, err = parseSet(q.name)
		if err != nil {
			return err
		} else if ref.Kind != kind {
			return usagef("%s is not among the %s; run: dsfarm get %[1]s", ref, plural)
		}
		request = view.Set(ref)
	}
	state, err := view.Read(ctx, q.client, request)
	if err != nil {
		return err
	}
	if q.name != "" && !state.Mentions(ref) {
		return noSuchSet(ctx, q.client, ref)
	}
	sets := matching(q, api.Sets(state, kind), func(set api.Set) labels.Set {
		fields := labels.Set{"state": shownState(set), "pod_id": string(set.PodID)}
		if stored := state.Set(set.SetRef); stored != nil && stored.Spec != nil && stored.Spec.ClusterName != "" {
			fields["cluster_name"] = stored.Spec.ClusterName
		}
		return fields
	})
	return printList(q, plural, sets, setTable)
}

func setTable(out *output.Printer, sets []api.Set) *output.Table {
	table := out.Table("NAME", "STATE", "DESIRED", "SCHEDULED", "UPDATED", "AVAILABLE", "POD", "SELECTS")
	for _, set := range sets {
		if set.SpecIndex == 0 {
			set.Selects = "nothing: the spec is deleted"
		}
		if st := set.Status; st != nil {
			table.Row(set.Name, tinted(shownState(set)), st.Desired, st.Scheduled, st.Updated, st.Available, set.PodID, set.Selects)
		} else {
			table.Row(set.Name, tinted(shownState(set)), "", "", "", "", set.PodID, set.Selects)
		}
	}
	return table
}
