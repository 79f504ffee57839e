package kube

import (
	"fmt"
	"strconv"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func (c *converter) rollout() {
	out, strategy := &c.out.Rollout, c.root.get("spec", "updateStrategy")
	switch f := strategy.get("type"); f.text() {
	case "", "RollingUpdate":
	case "OnDelete":
		out.Paused = true
		c.note(Changed, f, "the rollout is paused in the place of OnDelete, so a change reaches no running pod until dsfarm rollout resume")
	default:
		f.fail(fmt.Errorf("%s is no strategy; write RollingUpdate or OnDelete", shown(f.text())))
	}
	pace, surge := read(strategy.get("rollingUpdate", "maxUnavailable"), spec.Amount), strategy.get("rollingUpdate", "maxSurge")
	if extra := read(surge, spec.Amount); extra.Value > 0 {
		c.note(Changed, surge, "a node runs one copy, so the old pod stops before the new one starts, on max_unavailable nodes at a time")
		if pace.Value == 0 {
			pace = extra
		}
	}
	if pace.Value == 0 {
		pace = types.Amount{Value: 1}
	}
	if out.MaxUnavailable = bare(strconv.Itoa(pace.Value)); pace.Percent {
		out.MaxUnavailable += "%"
	}
	out.MinReady = duration(seconds(c.root.get("spec", "minReadySeconds"), 0))
}

// seconds reads a number of them. Zero stands for the default, as it does in Kubernetes.
func seconds(f field, otherwise time.Duration) time.Duration {
	if n := f.count(); n > 0 {
		return time.Duration(n) * time.Second
	}
	return otherwise
}

// duration returns nothing for zero.
func duration(d time.Duration) bare {
	if d == 0 {
		return ""
	}
	return bare(fmt.Sprintf("%ds", d/time.Second))
}
