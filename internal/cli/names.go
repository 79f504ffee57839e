package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// The words for each kind of object, shortest first. Consul's own folders are
// among them, so that a key can be pasted as a name.
var (
	daemonSetWords  = []string{"ds", "daemonset", "daemonsets", "daemon_set", "daemon_sets"}
	controllerWords = []string{"rc", "replicationcontroller", "replicationcontrollers", "replication_controller", "replication_controllers"}
	nodeWords       = []string{"node", "nodes"}
)

// object is a set or, if Node is not empty, a node.
type object struct {
	Set  types.SetRef
	Node types.NodeName
}

func (o object) String() string {
	if o.Node != "" {
		return "node/" + string(o.Node)
	}
	return o.Set.String()
}

func isOneOf(words []string, word string) bool {
	for _, known := range words {
		if strings.EqualFold(known, word) {
			return true
		}
	}
	return false
}

func isKindWord(word string) bool {
	return isOneOf(daemonSetWords, word) || isOneOf(controllerWords, word) || isOneOf(nodeWords, word)
}

// parseObject reads ds/NAME, rc/NAME or node/NAME.
func parseObject(arg string) (object, error) {
	kind, name, found := strings.Cut(arg, "/")
	switch {
	case !found && isKindWord(kind):
		return object{}, usagef("%q lacks a name; write %s/NAME", arg, kind)
	case !found && types.CheckName(arg) == nil:
		return object{}, usagef("say what %q is: ds/%[1]s, rc/%[1]s or node/%[1]s", arg)
	case !isKindWord(kind):
		return object{}, usagef("%q names nothing; write ds/NAME, rc/NAME or node/NAME", arg)
	}
	if err := types.CheckName(name); err != nil {
		return object{}, usagef("%q: %w", arg, err)
	}
	switch {
	case isOneOf(nodeWords, kind):
		return object{Node: types.NodeName(name)}, nil
	case isOneOf(controllerWords, kind):
		return object{Set: types.SetRef{Kind: types.ReplicationController, ID: types.SetID(name)}}, nil
	default:
		return object{Set: types.SetRef{Kind: types.DaemonSet, ID: types.SetID(name)}}, nil
	}
}

// parseSet reads ds/NAME or rc/NAME.
func parseSet(arg string) (types.SetRef, error) {
	if types.CheckName(arg) == nil && !isKindWord(arg) {
		return types.SetRef{}, usagef("say what %q is: ds/%[1]s or rc/%[1]s", arg)
	}
	o, err := parseObject(arg)
	if err == nil && o.Node != "" {
		err = usagef("%s is a node; name a set, as in ds/logs or rc/app", o)
	}
	return o.Set, err
}

// parseNode reads node/NAME, or a bare NAME.
func parseNode(arg string) (types.NodeName, error) {
	if !strings.Contains(arg, "/") {
		arg = "node/" + arg
	}
	o, err := parseObject(arg)
	if err == nil && o.Node == "" {
		err = usagef("%s is a set; name a node, as in node/web1", o)
	}
	return o.Node, err
}

// anyNumber is the upper bound of wantArgs for a list.
const anyNumber = -1

// wantArgs checks the number of arguments. what names them: "a set and a node".
func wantArgs(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		name := strings.TrimPrefix(cmd.CommandPath(), "dsfarm ")
		switch {
		case len(args) < least:
			return usagef("%s needs %s", name, what)
		case most == anyNumber || len(args) <= most:
			return nil
		case len(args) > 1 && isKindWord(args[0]):
			return usagef("write %s/%s as one word", args[0], args[1])
		default:
			return usagef("%s takes %s, so %q is one too many", name, what, args[most])
		}
	}
}

// noSuchSet is the error for a set that does not exist. It offers a near name.
func noSuchSet(ctx context.Context, client *consul.Client, ref types.SetRef) error {
	kind, _, _ := strings.Cut(ref.String(), "/")
	return notFoundf("there is no %s%s", ref, suggest(ref.String(), setNames(ctx, client), "dsfarm get "+kind))
}

// noSuchNode is the same for a node.
func noSuchNode(ctx context.Context, client *consul.Client, node types.NodeName) error {
	return notFoundf("there is no node/%s%s", node, suggest(string(node), namesUnder(ctx, client, keys.NodeLabels, ""), "dsfarm get nodes"))
}

func suggest(name string, known []string, lister string) string {
	best, bestDistance := "", 3
	for _, other := range known {
		if distance := levenshtein.ComputeDistance(name, other); distance < bestDistance {
			best, bestDistance = other, distance
		}
	}
	if best == "" {
		return fmt.Sprintf("; '%s' lists what there is", lister)
	}
	return fmt.Sprintf("; did you mean %s?", best)
}

func setNames(ctx context.Context, client *consul.Client) (names []string) {
	for _, id := range namesUnder(ctx, client, keys.DaemonSets, "") {
		names = append(names, "ds/"+id)
	}
	for _, id := range namesUnder(ctx, client, keys.Controllers, "") {
		names = append(names, "rc/"+id)
	}
	return names
}

// namesUnder returns a tree's valid names that begin with start. They are only
// hints, so an error gives none.
func namesUnder(ctx context.Context, client *consul.Client, tree keys.Tree, start string) (names []string) {
	listing, err := client.List(ctx, string(tree)+start, consul.Wait{})
	if err != nil {
		return nil
	}
	for i := range listing.Len() {
		if name := tree.Rest(listing.Key(i)); types.CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names
}
