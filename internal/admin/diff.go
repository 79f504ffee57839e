package admin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// differences returns the entries that differ, in name order.
func differences(from, to map[string]string) (fields []Field) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		old, had := from[name]
		value, has := to[name]
		if had == has && old == value {
			continue
		}
		field := Field{Name: name}
		if had {
			field.From = &old
		}
		if has {
			field.To = &value
		}
		fields = append(fields, field)
	}
	return fields
}

// settings returns what a valid spec means, field by field, with its defaults.
func settings(set *fleet.Set) map[string]string {
	s, r := set.Spec, set.Spec.Rollout
	promote, timeout := "auto", "-1"
	if r.ManualPromote {
		promote = "manual"
	}
	if s.Timeout > 0 {
		timeout = s.Timeout.String()
	}
	all := map[string]string{
		"selects": plan.Selection(s), "revision": string(set.Blueprint.Revision), "cluster_name": s.ClusterName,
		"disabled": fmt.Sprint(s.Disabled), "tolerations": "[" + strings.Join(s.Tolerations, ", ") + "]",
		"max_removals": s.MaxRemovals.String(), "removal_grace": s.RemovalGrace.String(),
		"min_health": fmt.Sprint(s.MinHealth), "timeout": timeout,
		"rollout.max_unavailable": r.MaxUnavailable.String(), "rollout.min_ready": r.MinReady.String(),
		"rollout.canary": r.CanarySize().String(), "rollout.promote": promote, "rollout.max_starting": fmt.Sprint(r.MaxStarting),
		"rollout.progress_deadline": r.ProgressDeadline.String(), "rollout.auto_rollback": fmt.Sprint(r.AutoRollback),
		"rollout.paused": fmt.Sprint(r.Paused),
	}
	for name, value := range s.Alerts.Labels {
		all["alerts.labels."+name] = value
	}
	if s.Alerts.RunbookURL != "" {
		all["alerts.runbook_url"] = s.Alerts.RunbookURL
	}
	if c := set.Controller; c != nil {
		all["replicas_desired"], all["pod_labels"], all["replace_after"] = fmt.Sprint(c.Replicas), c.PodLabels.String(), c.ReplaceAfter.String()
		all["allocation_strategy"] = "dynamic_strategy"
		if c.Static {
			all["allocation_strategy"] = "static_strategy"
		}
	}
	return all
}

// ManifestDiff returns a unified diff of two revisions, with their overrides.
func ManifestDiff(from, to *blueprint.Blueprint) string {
	if from.Revision == to.Revision {
		return ""
	}
	lines := func(b *blueprint.Blueprint) string {
		text, _ := document.Text([]byte(b.Manifest.Text)) // it has been parsed
		text = strings.TrimSuffix(text, "\n") + "\n"
		for i, o := range b.Overrides {
			text += fmt.Sprintf("# override %d\n%s", i+1, o.Text)
		}
		return text
	}
	return udiff.Unified(string(from.Revision), string(to.Revision), lines(from), lines(to))
}
