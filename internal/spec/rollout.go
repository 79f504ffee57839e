package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/foreign"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func (d *decoder) rollout(node *yaml.Node) error {
	r := &d.spec.Rollout
	var (
		canary *types.Amount
		waves  = &d.spec.Waves
	)
	err := foreign.Names.Fields(node, document.Table{
		"max_unavailable":   document.Into(&r.MaxUnavailable, maxUnavailable),
		"min_ready":         document.Into(&r.MinReady, document.Duration),
		"canary":            document.Into(&canary, optional(Amount)),
		"promote":           document.Into(&r.ManualPromote, isManual),
		"max_starting":      document.Into(&r.MaxStarting, document.Count),
		"progress_deadline": document.Into(&r.ProgressDeadline, progressDeadline),
		"auto_rollback":     document.Into(&r.AutoRollback, document.Bool),
		"paused":            document.Into(&r.Paused, document.Bool),
		"by":                document.Into(&waves.By, waveLabel),
		"order":             document.Into(&waves.Order, waveOrder),
		"bake":              document.Into(&waves.Bake, document.Duration),
		"canary_selector":   document.Into(&waves.CanarySelector, optional(nodeSelector)),
	})
	if err != nil {
		return err
	}
	if canary == nil && waves.CanarySelector != nil {
		canary = &types.Amount{Value: 100, Percent: true}
	}
	canary = cmp.Or(canary, new(types.Amount))
	r.Canary = canary.Value
	if canary.Percent {
		r.Canary, r.CanaryPercent = min(1, canary.Value), canary.Value
	}
	if r.ManualPromote && r.Canary == 0 {
		d.warn(node, "rollout", "promote: manual waits for nothing without a canary; add canary: 1")
	}
	return d.judgeWaves(node)
}

// optional is for a field whose absence differs from its zero value.
func optional[T any](read func(*yaml.Node) (T, error)) func(*yaml.Node) (*T, error) {
	return func(node *yaml.Node) (*T, error) {
		value, err := read(node)
		return &value, err
	}
}

func maxUnavailable(node *yaml.Node) (types.Amount, error) {
	a, err := Amount(node)
	if err == nil && a.Value == 0 {
		err = errors.New("zero would let no pod update; write 1 or more, or set paused: true")
	}
	return a, err
}

func progressDeadline(node *yaml.Node) (time.Duration, error) {
	deadline, err := document.Duration(node)
	if err == nil && deadline == 0 {
		err = errors.New("zero would stall every rollout at once; write a duration such as 10m")
	}
	return deadline, err
}

func isManual(node *yaml.Node) (bool, error) {
	switch strings.ToLower(node.Value) {
	case "auto":
		return false, nil
	case "manual":
		return true, nil
	}
	return false, document.Mismatch(node, "auto or manual")
}

// timeout reads a duration or P2's nanoseconds, and returns zero for no limit.
func (d *decoder) timeout(node *yaml.Node) (time.Duration, error) {
	if timeout, err := document.Duration(node); err == nil {
		return cmp.Or(timeout, defaultTimeout), nil
	}
	n, err := document.Int64(node)
	switch timeout := time.Duration(n); {
	case err != nil || n < -1:
		return 0, document.Mismatch(node, "a duration such as 10m, 0 for the default, or -1 for no limit")
	case n == -1:
		return 0, nil
	case n == 0:
		return defaultTimeout, nil
	case timeout < time.Millisecond:
		return 0, fmt.Errorf("a bare number is nanoseconds, and no pod starts in %s; add a unit, such as %ds", timeout, n)
	case timeout < time.Second:
		d.warn(node, "timeout", fmt.Sprintf("a bare number is nanoseconds, so this is %s; add a unit", timeout))
	}
	return time.Duration(n), nil
}
