package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// logSender is the sender that a farm adds when its farm.yaml has none outside the routes.
const logSender = "log"

func checkAlerts(state *fleet.State) Check {
	leader, led := api.Holder(api.Members(state), state.Entry(keys.Leader))
	var undelivered []string
	open := 0
	silences := api.Silences(state, time.Now())
	for _, stored := range state.Alerts.All() {
		record := stored.Record
		if !record.Resolved && record.Group == "" {
			open++
		}
		if _, silenced := silences.Covering(record); silenced && !record.Resolved {
			continue
		}
		if !led && record.Resolved || len(record.Deliveries) == 0 && len(record.Receipts) == 0 {
			undelivered = append(undelivered, record.Name)
		}
		for _, sender := range owedTo(record, leader.Senders) {
			undelivered = append(undelivered, fmt.Sprintf("%s to %s", record.Name, sender))
		}
	}
	switch {
	case len(undelivered) > 0 && !led:
		return check("alerts", Fail, "not delivered: %s. They wait for a farm", words.Some(undelivered))
	case len(undelivered) > 0:
		return check("alerts", Fail, "not delivered: %s. The log of farm %s says why", words.Some(undelivered), leader.Name)
	case open > 0:
		return check("alerts", Warn, "%d open. See: dsfarm get alerts", open)
	default:
		return check("alerts", OK, "none is open or undelivered")
	}
}

// owedTo returns the senders that have yet to be told something of an alert. One that
// has left farm.yaml gets no trigger.
func owedTo(record alertbook.Record, senders []string) (owed []string) {
	for _, delivery := range record.Unresolved() {
		name := strings.TrimSuffix(delivery.Sender, "-"+string(delivery.ID))
		replaced := slices.ContainsFunc(record.Deliveries, func(d alertbook.Delivery) bool {
			return d.At.After(delivery.At) && d.Sender == name+"-"+string(d.ID)
		})
		if _, _, due := record.Due(delivery.Sender); due && !replaced && (len(senders) == 0 || slices.Contains(senders, name)) {
			owed = append(owed, name)
		}
	}
	return owed
}

// checkPager compares the farms' senders with each other's, and with a file's if there are any.
func checkPager(state *fleet.State, fromFile []string) Check {
	members := api.Members(state)
	if len(members) == 0 {
		return check("pager", Warn, "unknown until a farm is running")
	}
	first := pagers(members[0].Senders)
	var silent, onlyRouted []string
	differ := false
	for _, member := range members {
		if slices.Equal(member.Senders, []string{logSender}) {
			silent = append(silent, member.Name)
		} else if slices.Contains(member.Senders, logSender) {
			onlyRouted = append(onlyRouted, member.Name)
		}
		differ = differ || !slices.Equal(first, pagers(member.Senders))
	}
	switch {
	case len(silent) > 0:
		return check("pager", Warn, "%s can page nobody, and only logs alerts. Start every farm with --config", words.Some(silent))
	case differ:
		return check("pager", Warn, "the farms have different senders, so a failover changes who is paged. Give them all one farm.yaml")
	case len(fromFile) > 0 && !slices.Equal(first, fromFile):
		return check("pager", Warn, "the farms send to %s, but the file names %s. Send them SIGHUP to read it", words.Some(first), words.Some(fromFile))
	case len(onlyRouted) > 0:
		return check("pager", Warn, "an alert that matches no route only reaches the log of %s. Add a sender directly under alerts in farm.yaml", words.Some(onlyRouted))
	default:
		return check("pager", OK, "the farms send to %s", words.Some(first))
	}
}

// pagers returns a farm's senders in order, without its log.
func pagers(senders []string) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(senders)), func(name string) bool { return name == logSender })
}

// checkConfig reads a farm.yaml, if there is one, and returns its senders in order.
func checkConfig(path string) (checks []Check, senders []string) {
	if path == "" {
		return nil, nil
	}
	file, err := farmconfig.Load(path)
	if err != nil {
		return []Check{check("config", Fail, "%v", err)}, nil
	}
	for _, sender := range file.Senders {
		senders = append(senders, sender.Name())
	}
	slices.Sort(senders)
	if len(senders) == 0 {
		return []Check{check("config", Warn, "%s names no pager. Add one under alerts", path)}, nil
	}
	return []Check{check("config", OK, "%s names %s. To try it: dsfarm alert test --config FILE", path, words.Some(senders))}, senders
}
