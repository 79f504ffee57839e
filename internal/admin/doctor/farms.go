package doctor

import (
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// unsettled reports whether live farms have work that takes them only a moment.
func unsettled(state *fleet.State) bool {
	return len(api.Members(state)) > 0 &&
		(checkFarms(state).Result == Fail || checkSets(state).Result == Fail || checkAlerts(state).Result == Fail)
}

func checkFormat(state *fleet.State) Check {
	entry := state.Entry(keys.Cluster)
	if !entry.Exists() {
		return check("format", Warn, "there is no %s, so no farm has ever run here. If one has, check --prefix and --datacenter", keys.Cluster)
	}
	identity, err := cluster.Parse(entry.Value)
	if err != nil {
		return check("format", Fail, "%v", err)
	}
	return check("format", OK, "cluster %s has format %d", identity.ID, identity.Format)
}

func checkFarms(state *fleet.State) Check {
	members := api.Members(state)
	var names []string
	for _, member := range members {
		names = append(names, fmt.Sprintf("%s (version %s)", member.Name, member.Version))
	}
	slices.Sort(names)
	leader, led := api.Holder(members, state.Entry(keys.Leader))
	switch {
	case len(members) == 0:
		return check("farms", Fail, "no farm is running, so no pod is placed and no alert is sent. Start one: dsfarm farm")
	case !led:
		return check("farms", Fail, "no live farm holds %s, so no alert is sent. Read the log of %s", keys.Leader, words.Some(names))
	case len(members) == 1:
		return check("farms", Warn, "only %s is running. Start another, to take over if it dies", names[0])
	default:
		return check("farms", OK, "%s; %s delivers the alerts", words.Some(names), leader.Name)
	}
}

var troubledStates = []status.State{status.Frozen, status.Invalid, status.Held, status.InContest, status.Stalled, status.RolledBack, status.Degraded}

// lacksPods reports whether a set should have a pod that serves, and has none available or starting.
func lacksPods(st *status.Status) bool {
	switch {
	case st.State == status.InContest: // the other set has the pods
	case st.State == status.Progressing: // they are on their way
	case st.State == status.Unreported: // nothing says whether they work
	case st.State == status.Disabled && st.Scheduled == 0: // it was told to place none
	default:
		return st.Desired > 0 && st.Available+st.Reasons[status.Starting]+st.Reasons[status.Rewound] == 0
	}
	return false
}

func checkSets(state *fleet.State) Check {
	members, refs := api.Members(state), state.Refs()
	var unserved, behind, foreign, dark, troubled []string
	for _, ref := range refs {
		set := api.DescribeSet(state, ref)
		switch _, live := api.Holder(members, state.Entry(keys.Lock(ref))); {
		case !set.Served:
			unserved = append(unserved, set.Name)
		case !live:
			foreign = append(foreign, set.Name)
		case !set.Observed:
			behind = append(behind, set.Name)
		case lacksPods(set.Status):
			dark = append(dark, set.Name)
		case slices.Contains(troubledStates, set.Status.State):
			troubled = append(troubled, fmt.Sprintf("%s is %s", set.Name, set.Status.State))
		}
	}
	switch {
	case len(unserved) > 0:
		return check("sets", Fail, "no farm serves %s. Start a farm, or read the farms' logs", words.Some(unserved))
	case len(behind) > 0:
		return check("sets", Fail, "no farm has reported on the current spec of %s. Read the farms' logs", words.Some(behind))
	case len(dark) > 0:
		return check("sets", Fail, "no pod of %s is available. 'dsfarm describe' says why", words.Some(dark))
	case len(foreign) > 0:
		return check("sets", Warn, "something other than dsfarm, such as a P2 farm, holds the lock of %s. Stop it to hand over", words.Some(foreign))
	case len(troubled) > 0:
		return check("sets", Warn, "%s. 'dsfarm describe' says why", words.Some(troubled))
	case len(refs) == 0:
		return check("sets", OK, "there are none yet")
	default:
		return check("sets", OK, "%d of %[1]d served", len(refs))
	}
}
