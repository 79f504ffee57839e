package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

type setPage struct {
	setRow
	Alerts alertList
	// Problems are those that no alert on the page describes.
	Problems []status.Problem
	Notices  noticeList
	Changes  []change
	Settings []setting
	Waves    []waveRow
	Map      fleetMap
	Commands []command
	Journal  journal
}

type setting struct{ Name, Value string }

func (s *site) setPage(kind types.Kind) func(*http.Request) (string, setPage, *refusal) {
	return func(r *http.Request) (string, setPage, *refusal) {
		ref := types.SetRef{Kind: kind, ID: types.SetID(r.PathValue("id"))}
		set, no := s.findSet(ref)
		if no != nil {
			return "", setPage{}, no
		}
		p := setPage{setRow: newSetRow(set), Settings: settings(s.spec(ref)), Commands: s.shell.forSet(set)}
		p.Journal = s.setJournal(r.Context(), ref)
		records := slices.DeleteFunc(s.alerts(), func(a api.Alert) bool { return !a.Concerns(ref) })
		p.Alerts = s.alertList(records, r.URL.Query().Get("all") == "alerts", setLink(set.Name)+"?all=alerts")
		p.Changes = s.changesTo(set.Name)

		st := stand(s.roster(), []api.Set{set}, s.findings(r.Context(), set), false)
		st.all = slices.DeleteFunc(st.all, func(n standing) bool { return n.Set == "" })
		base := filter{Set: set.Name}
		p.Map = drawMap(st, base)
		if set.Status != nil {
			p.Waves = waveRows(set.Status.Waves)
			p.Map.Legend = tallies(reasonLooks, set.Status.Reasons, base.linkTo)
			p.Problems = slices.DeleteFunc(set.Status.Problems, func(problem status.Problem) bool {
				_, ofNodes := reasonLooks[problem.Reason]
				return ofNodes && p.Map.TroubledCount > 0 && problem.Reason != status.Contended && len(problem.Remedies) == 0 ||
					slices.ContainsFunc(p.Alerts.Cards, func(c alertCard) bool {
						return c.Name == string(problem.Reason) && strings.HasSuffix(problem.Message, c.Description)
					})
			})
		}
		saysFrozen := slices.ContainsFunc(p.Problems, func(problem status.Problem) bool { return problem.Reason == status.Reason(status.Frozen) })
		notices := slices.DeleteFunc(s.notices(), func(n notice) bool { return !n.onSet(set) || saysFrozen && n.Look == frozenLook })
		p.Notices = listNotices(r, setLink(set.Name), notices)
		return set.Name, p, nil
	}
}

// settings lists how a spec rolls out. It takes nothing from a manifest but revisions and names.
func settings(spec *types.Spec) []setting {
	if spec == nil {
		return nil
	}
	all := []setting{
		{"max_unavailable", spec.Rollout.MaxUnavailable.String()},
		{"min_ready", spec.Rollout.MinReady.String()},
		{"max_removals", spec.MaxRemovals.String()},
	}
	if spec.Rollout.Canary > 0 {
		all = append(all, setting{"canary", spec.Rollout.CanarySize().String()})
	}
	if selector := spec.Waves.CanarySelector; selector != nil {
		all = append(all, setting{"canary_selector", selector.String()})
	}
	if spec.Waves.By != "" {
		all = append(all, setting{"by", spec.Waves.By})
	}
	if len(spec.Waves.Order) > 0 {
		all = append(all, setting{"order", strings.Join(spec.Waves.Order, ", ")})
	}
	if spec.Waves.Bake > 0 {
		all = append(all, setting{"bake", spec.Waves.Bake.String()})
	}
	if spec.Rollout.AutoRollback {
		all = append(all, setting{"auto_rollback", "true"})
	}
	if len(spec.Tolerations) > 0 {
		all = append(all, setting{"tolerations", strings.Join(spec.Tolerations, ", ")})
	}
	for i, o := range spec.Overrides {
		all = append(all, setting{fmt.Sprint("override ", i+1), fmt.Sprintf("revision %s where %s", o.Manifest.Revision, o.When)})
	}
	if needs := spec.Manifest.Needs; len(needs) > 0 {
		all = append(all, setting{"agent features", words.First(needs, len(needs))})
	}
	return all
}
