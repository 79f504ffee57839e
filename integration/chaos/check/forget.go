package check

import "strings"

// Spot starts the name of each node whose agent has --forget-after.
const Spot = "spot"

// Forgets returns the node whose keys a transaction deletes, if it is such a one.
func Forgets(ops []Op) (node string, ok bool) {
	for _, op := range ops {
		if node, ok := strings.CutPrefix(op.Key, "dsfarm/nodes/"); ok && op.Deletes() {
			return node, true
		}
	}
	return "", false
}

func (w Write) forgot(node string) []Violation {
	switch {
	case !w.holds("dsfarm/leader"):
		return broke(Fencing, "%s deleted the node %s while it did not lead", w.Farm, node)
	case !strings.HasPrefix(node, Spot) || w.Before["dsfarm/alive/"+node].Session != "":
		return broke(Cause, "%s deleted the node %s, which is alive or has no --forget-after", w.Farm, node)
	}
	for _, op := range w.Ops {
		if op.Changes() && !strings.Contains(op.Key+"/", "/"+node+"/") && op.Key != "dsfarm/revisions/deletions.nodes" {
			return broke(Ownership, "%s changed %s as it deleted the node %s", w.Farm, op.Key, node)
		}
	}
	return nil
}
