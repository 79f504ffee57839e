package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/orders"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const ledgerName = "agent-orders.json"

// ledger is what the agent knows of operators' orders. With it, a suspension holds
// without Consul, and an order that a restore or an import brings back is not new.
type ledger struct {
	// Index is that of the last list of the orders.
	Index kv.Index `json:"index"`
	// Seen holds when each order lapses, until it has and its key is gone.
	Seen map[nodeinfo.Mark]time.Time `json:"seen,omitempty"`
	// Suspensions are those that were taken up, and that nobody has ended.
	Suspensions []heldSuspension `json:"suspensions,omitempty"`
}

type heldSuspension struct {
	nodeinfo.Suspension
	// Recorded is set once the node's record in Consul has listed it, and Lost if that
	// has then ceased to. An operator who ends a suspension leaves the record alone, and
	// a store that goes back does not.
	Recorded bool `json:"recorded,omitempty"`
	Lost     bool `json:"lost,omitempty"`
}

func (l ledger) suspensions() (all []nodeinfo.Suspension) {
	for _, held := range l.Suspensions {
		all = append(all, held.Suspension)
	}
	return all
}

// seeing returns the ledger after a look at the node's stored record.
func (l ledger) seeing(record nodeinfo.Node) ledger {
	l.Suspensions = slices.Clone(l.Suspensions)
	for i, held := range l.Suspensions {
		listed := slices.ContainsFunc(record.Suspensions, func(s nodeinfo.Suspension) bool { return s.Mark == held.Mark })
		l.Suspensions[i].Recorded, l.Suspensions[i].Lost = held.Recorded || listed, held.Lost || held.Recorded && !listed
	}
	return l
}

// agenda is what a list of orders asks of the agent.
type agenda struct {
	restarts []orders.Order
	requests []request
	// asked is set if some order to send output is open or has just appeared.
	asked    bool
	warnings []string
}

// reading returns the ledger after a list of the node's taints, and what is to be done.
func (l ledger) reading(node types.NodeName, entries []kv.Entry, index kv.Index, now time.Time) (ledger, agenda) {
	next := ledger{Index: index, Seen: map[nodeinfo.Mark]time.Time{}}
	maps.Copy(next.Seen, l.Seen)
	maps.DeleteFunc(next.Seen, func(_ nodeinfo.Mark, until time.Time) bool { return !now.Before(until) })
	var todo agenda
	// A suspension that the store has lost holds until it lapses, or another order takes its place.
	lost := slices.DeleteFunc(slices.Clone(l.Suspensions), func(s heldSuspension) bool { return !s.Lost || !now.Before(s.Until) })
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Key, orders.Folder(node)) || keys.IsFolder(entry.Key) {
			continue
		}
		order, err := orders.Parse(node, entry)
		if err != nil {
			todo.warnings = append(todo.warnings, fmt.Sprintf("%.300q is not obeyed: %v", entry.Key, err))
			continue
		}
		mark := order.Mark()
		_, seen := l.Seen[mark]
		next.Seen[mark] = order.Until
		// A key that is older than the last list, and was not in it, is from a snapshot.
		isNew := !seen && entry.ModifyIndex > l.Index
		held := slices.IndexFunc(l.Suspensions, func(s heldSuspension) bool { return s.Mark == mark })
		if order.Verb == orders.Suspend && (isNew || held >= 0) {
			lost = slices.DeleteFunc(lost, func(s heldSuspension) bool { return s.Pod == order.Pod })
		}
		switch lapsed := !now.Before(order.Until); {
		case order.Verb == orders.Logs && (entry.Session != "" || !lapsed):
			todo.requests, todo.asked = append(todo.requests, request{order, entry.Session}), true
		case order.Verb == orders.Logs:
			todo.asked = todo.asked || !seen // an import may have brought its reply too
		case lapsed:
		case order.Verb == orders.Restart && isNew:
			todo.restarts = append(todo.restarts, order)
		case order.Verb != orders.Suspend:
		case isNew || held >= 0:
			next.Suspensions = append(next.Suspensions, heldSuspension{Suspension: order.Suspension(), Recorded: held >= 0 && l.Suspensions[held].Recorded})
		default:
			todo.warnings = append(todo.warnings, fmt.Sprintf("%s is not obeyed, because that suspension had ended and has come back, "+
				"as in a restore or an import; suspend again with another time, or delete the key", entry.Key))
		}
	}
	next.Suspensions = append(next.Suspensions, lost...)
	slices.SortFunc(next.Suspensions, func(a, b heldSuspension) int { return cmp.Compare(a.Pod, b.Pod) })
	return next, todo
}

// ledgerFile keeps a ledger across restarts of the agent.
type ledgerFile struct {
	ledger
	path  string
	saved ledger
}

// loadLedger returns an empty one, with the error, if the file cannot be used.
func loadLedger(root string) (*ledgerFile, error) {
	f := &ledgerFile{path: filepath.Join(root, ledgerName)}
	data, err := os.ReadFile(f.path)
	if err == nil {
		err = json.Unmarshal(data, &f.saved)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		f.ledger = f.saved
		return f, nil
	}
	return f, err
}

// save writes nothing for an index that has only grown, as an idle node's does.
func (f *ledgerFile) save() error {
	if f.Index >= f.saved.Index && maps.EqualFunc(f.Seen, f.saved.Seen, time.Time.Equal) && slices.Equal(f.Suspensions, f.saved.Suspensions) {
		return nil
	}
	if err := atomicfile.Write(f.path, status.Encode(f.ledger)); err != nil {
		return err
	}
	f.saved = f.ledger
	return nil
}
