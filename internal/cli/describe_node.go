package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// nodeDescription is the JSON of `describe node/NAME`.
type nodeDescription struct {
	api.Node
	PodList []api.Pod `json:"pod_list"`
	// Missing names the daemon sets that select the node and have no pod on it.
	Missing []string     `json:"missing"`
	Events  []view.Event `json:"events"`
}

func describeNode(ctx context.Context, client *consul.Client, out *output.Printer, name types.NodeName) error {
	state, err := view.Read(ctx, client, view.Node(name).And(view.Specs()))
	if err == nil {
		err = view.PodsOn(ctx, client, state, name)
	}
	if err != nil {
		return err
	}
	node := state.Node(name)
	if !node.Exists() && node.Record == nil && len(node.Pods) == 0 {
		return noSuchNode(ctx, client, name)
	}
	d := nodeDescription{Node: api.DescribeNode(node), PodList: api.Pods(node, time.Now()), Missing: []string{}}
	for _, set := range state.Sets() {
		if set.Spec != nil && set.Controller == nil && node.SelectedBy(set.Spec) && !node.Pod(set.Spec.Manifest.ID).OwnedBy(set.Ref) {
			d.Missing = append(d.Missing, set.Ref.String())
		}
	}
	if d.Events, err = latestEvents(ctx, client, object{Node: name}); err != nil {
		return err
	}
	if out.Structured() {
		return out.Data(d)
	}
	return d.print(out, node.Exists())
}

func (d nodeDescription) print(out *output.Printer, labelled bool) error {
	facts, conditions, missing := out.Table(), out.Table(), out.Table()
	facts.Row("Name:", object{Node: d.Name})
	facts.Row("State:", tinted(d.State))
	if labelled {
		facts.Row("Labels:", shownLabels(d.Node))
	} else {
		facts.Row("Labels:", output.Bad("deleted, so no set selects the node"))
	}
	if len(d.Published) > 0 {
		facts.Row("From the node:", d.Published.String())
	}
	for _, taint := range slices.Sorted(maps.Keys(d.Taints)) {
		facts.Row("Taint:", output.Warn(strings.TrimSuffix(taint+": "+d.Taints[taint], ": ")))
	}
	for _, suspension := range d.Suspensions {
		facts.Row("Suspended:", output.Warn(suspension.String()))
	}
	reported := 0
	if agent := d.Agent; agent != nil {
		facts.Row("Addresses:", strings.Join(agent.Addresses, ", "))
		facts.Row("Capacity:", shownRoom(types.Claims{MilliCPUs: agent.Capacity.MilliCPUs, MemoryBytes: agent.Capacity.MemoryBytes}))
		facts.Row("System:", strings.TrimSpace(agent.OS+" "+agent.Kernel))
		facts.Row("Agent:", agent.AgentVersion)
		facts.Row("Features:", shownFeatures(agent.AgentFeatures()))
		facts.Row("Signatures:", shownKeyring(agent.Keyring))
		for _, warning := range agent.Warnings {
			facts.Row("Warning:", output.Warn(warning))
		}
		for _, c := range agent.Conditions {
			value := output.Good(strconv.FormatBool(c.Status))
			if c.Status != (c.Type == nodeinfo.Ready) {
				value = output.Bad(value.Text)
			}
			conditions.Row(c.Type, value, "for "+ageOf(c.LastTransition), c.Message)
		}
		reported = len(agent.Conditions)
	}
	title := "Conditions"
	if d.State == api.Down {
		title += ", as last reported"
	}
	for _, set := range d.Missing {
		missing.Row(set, "dsfarm explain "+set+" "+string(d.Name))
	}
	return errors.Join(facts.Print(),
		printSection(out, title, reported, conditions),
		printSection(out, "Pods", len(d.PodList), podTable(out, d.PodList)),
		printSection(out, "Selected, but has no pod of", len(d.Missing), missing),
		printLatestEvents(out, d.Events))
}

func shownKeyring(keyring *nodeinfo.Keyring) output.Styled {
	switch {
	case keyring == nil:
		return output.Plain("not checked")
	case len(keyring.Fingerprints) == 0:
		return output.Bad("required, but the keyring cannot be used")
	default:
		return output.Plain("required, by one of " + strings.Join(keyring.Fingerprints, ", "))
	}
}

func shownFeatures(features []types.Feature) string {
	names := make([]string, len(features))
	for i, feature := range features {
		names[i] = string(feature)
	}
	return strings.Join(names, ", ")
}
