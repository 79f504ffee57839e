package doctor

import (
	"context"
	"errors"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// The trees that each role writes.
var (
	operatorTrees = []keys.Tree{keys.DaemonSets, keys.Controllers, keys.NodeLabels, keys.Taints, keys.Approvals}
	farmTrees     = []keys.Tree{
		keys.Intents, keys.PodLabels, keys.DaemonSetLocks, keys.ControllerLocks, keys.Statuses, keys.Revisions,
		keys.Alerts, keys.Events, keys.Claims, keys.Approvals, keys.Farms, keys.Cluster, keys.Leader,
	}
)

func checkPermissions(ctx context.Context, client *consul.Client) Check {
	const name = "permissions"
	var unreadable []string
	for _, tree := range append(fleet.Trees(), keys.Revisions, keys.Events) {
		if _, err := client.Get(ctx, string(tree)); errors.Is(err, consul.ErrDenied) {
			unreadable = append(unreadable, client.Prefix().Full(string(tree)))
		} else if err != nil {
			return check(name, Fail, "%v", err)
		}
	}
	if len(unreadable) > 0 {
		return check(name, Fail, "this token cannot read %s. Add that to its policy, or use another token", words.Some(unreadable))
	}
	operator, err1 := unwritable(ctx, client, operatorTrees)
	farm, err2 := unwritable(ctx, client, farmTrees)
	switch err := errors.Join(err1, err2); {
	case err != nil:
		return check(name, Fail, "%v", err)
	case len(operator)+len(farm) == 0:
		return check(name, OK, "this token can read every tree, and write an operator's and a farm's")
	case len(operator) == 0:
		return check(name, OK, "this token can read every tree, and write an operator's but not a farm's")
	case len(farm) == 0:
		return check(name, OK, "this token can read every tree, and write a farm's but not an operator's")
	default:
		return check(name, Warn, "this token can read every tree, but an operator must also write %s, and a farm %s", words.Some(operator), words.Some(farm))
	}
}

// unwritable uses check-not-exists, which needs permission to write and writes nothing.
func unwritable(ctx context.Context, client *consul.Client, trees []keys.Tree) (denied []string, err error) {
	ops := make([]kv.Op, len(trees))
	for i, tree := range trees {
		key := string(tree)
		if strings.HasSuffix(key, "/") {
			key += "dsfarm-doctor"
		}
		ops[i] = kv.Unchanged(key, 0)
	}
	_, err = client.Txn(ctx, ops...)
	rollback, ok := errors.AsType[*consul.Rollback](err)
	if !ok {
		return nil, err
	}
	for _, failure := range rollback.Failures {
		if failure.Denied() {
			denied = append(denied, client.Prefix().Full(string(trees[failure.Op])))
		}
	}
	return denied, nil
}
