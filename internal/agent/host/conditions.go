package host

import (
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// Thresholds say when a node is under pressure.
type Thresholds struct {
	Disk, Inodes Threshold
	// Quiet is how long a threshold must stay uncrossed before pressure clears.
	Quiet time.Duration
}

// DefaultThresholds returns the thresholds of an agent started with no flags.
func DefaultThresholds() Thresholds {
	return Thresholds{
		Disk:   Threshold{text: "512M", amount: 512 << 20},
		Inodes: Threshold{text: "5%", percent: 5},
		Quiet:  5 * time.Minute,
	}
}

// CrossedBy reports whether the disk is short of space or inodes at this moment.
func (t Thresholds) CrossedBy(disk Disk) bool {
	return t.Disk.crossedBy(disk.Bytes) || t.Inodes.crossedBy(disk.Inodes)
}

// Obstacle is something that keeps an agent from starting new pods. The zero
// Obstacle is none.
type Obstacle struct{ Reason, Message string }

// Conditions are a node's conditions, and what is needed to work out the next.
type Conditions struct {
	// List is never changed in place. Its messages hold no measurement, so it
	// stays the same for as long as the conditions do.
	List []nodeinfo.Condition
	// The times since which each pressure's cause has been gone, or zero.
	diskQuiet, inodesQuiet time.Time
}

// Next returns the conditions after one more look at the disk.
func (c Conditions) Next(t Thresholds, disk Disk, obstacle Obstacle, now time.Time) Conditions {
	was := nodeinfo.Node{Conditions: c.List}
	space := pressure{
		kind: nodeinfo.OutOfDisk, flag: "--min-free-disk", noun: "disk space", low: "LowDisk", enough: "EnoughDisk",
		threshold: t.Disk, quiet: t.Quiet,
	}
	inodes := pressure{
		kind: nodeinfo.InodePressure, flag: "--min-free-inodes", noun: "inodes", low: "LowInodes", enough: "EnoughInodes",
		threshold: t.Inodes, quiet: t.Quiet,
	}
	next := Conditions{List: []nodeinfo.Condition{readiness(disk, obstacle), {}, {}}}
	next.List[1], next.diskQuiet = space.next(was.Condition(space.kind).Status, c.diskQuiet, disk.Bytes, disk.Err, now)
	next.List[2], next.inodesQuiet = inodes.next(was.Condition(inodes.kind).Status, c.inodesQuiet, disk.Inodes, disk.Err, now)
	for i := range next.List {
		is := &next.List[i]
		old := was.Condition(is.Type)
		is.LastTransition = old.LastTransition
		if old.Status != is.Status || old.LastTransition.IsZero() {
			is.LastTransition = now.UTC().Truncate(time.Second)
		}
	}
	return next
}

func readiness(disk Disk, obstacle Obstacle) nodeinfo.Condition {
	if disk.Err != nil {
		obstacle = Obstacle{Reason: "RootUnusable", Message: disk.Err.Error()}
	}
	if obstacle != (Obstacle{}) {
		return nodeinfo.Condition{Type: nodeinfo.Ready, Reason: obstacle.Reason, Message: obstacle.Message}
	}
	return nodeinfo.Condition{Type: nodeinfo.Ready, Status: true, Reason: "AgentReady", Message: "the agent is ready to run pods"}
}

// pressure is the rule for one resource.
type pressure struct {
	kind        nodeinfo.ConditionType
	flag, noun  string
	low, enough string
	threshold   Threshold
	quiet       time.Duration
}

func (p pressure) next(was bool, quietSince time.Time, supply Supply, err error, now time.Time) (nodeinfo.Condition, time.Time) {
	pressed := p.threshold.crossedBy(supply)
	switch {
	case pressed || !was:
		quietSince = time.Time{}
	case err != nil: // a disk that cannot be looked at has not recovered
		pressed, quietSince = true, time.Time{}
	default:
		if quietSince.IsZero() {
			quietSince = now
		}
		pressed = now.Sub(quietSince) < p.quiet
	}
	if !pressed {
		message := fmt.Sprintf("the agent's root has enough free %s (%s %s)", p.noun, p.flag, p.threshold)
		return nodeinfo.Condition{Type: p.kind, Reason: p.enough, Message: message}, time.Time{}
	}
	// One message for the whole spell, or a disk at the threshold would cause a write at every look.
	message := fmt.Sprintf("the agent's root is short of %s (%s %s); this clears once it has had enough for %s", p.noun, p.flag, p.threshold, p.quiet)
	return nodeinfo.Condition{Type: p.kind, Status: true, Reason: p.low, Message: message}, quietSince
}
