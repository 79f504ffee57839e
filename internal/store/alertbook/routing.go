package alertbook

import (
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// DestinationID tells where a sender delivers, wherever farm.yaml names it. It holds no secret.
type DestinationID string

// Destination is a sender, as far as deciding goes.
type Destination struct {
	ID   DestinationID
	Name string
	// Groups is set if a person reads each message, so that a burst must come as one.
	Groups bool
}

// Route takes the alerts whose labels match.
type Route struct {
	When labels.Selector
	To   []Destination
}

// Routing says where alerts go.
type Routing struct {
	Routes  []Route
	Default []Destination
}

// For returns the destinations of the first route that matches, or else the default ones.
func (r Routing) For(set labels.Set) []Destination {
	for _, route := range r.Routes {
		if route.When.Matches(set) {
			return route.To
		}
	}
	return r.Default
}

// Audience is an alert as the owner of one of its sets sees it.
type Audience struct {
	Labels     labels.Set `json:"labels"`
	RunbookURL string     `json:"runbook_url,omitempty"`
}

// NewAudience returns the audience of an alert about a set, or about none if ref is zero.
// spec is nil if the set has never had a valid one.
func NewAudience(alert alerting.Alert, datacenter string, ref types.SetRef, spec *types.Spec) Audience {
	a := Audience{Labels: labels.Set{}}
	if spec != nil {
		maps.Copy(a.Labels, spec.Alerts.Labels)
		a.Labels["pod_id"], a.RunbookURL = string(spec.Manifest.ID), spec.Alerts.RunbookURL
	}
	if ref.ID != "" {
		a.Labels["set"] = words.Safe(ref.String())
	}
	if datacenter != "" {
		a.Labels["datacenter"] = datacenter
	}
	a.Labels["name"], a.Labels["severity"] = alert.Name, string(alert.Severity)
	return a
}

// sameOwner reports whether two sets' specs give the same labels.
func (a Audience) sameOwner(b Audience) bool {
	own := func(a Audience) labels.Set {
		set := maps.Clone(a.Labels)
		delete(set, "set")
		delete(set, "pod_id")
		return set
	}
	return maps.Equal(own(a), own(b))
}

// Delivery is the leader's decision that an alert goes to a destination. It is stored
// before the trigger is sent and never changes, so the resolve takes the same way.
type Delivery struct {
	ID DestinationID `json:"id"`
	// Sender is the name under which the receipt is kept.
	Sender string `json:"sender"`
	// For holds indexes into the record's Audiences. It is empty if the alert goes with no labels.
	For []int `json:"for,omitempty"`
	// Grouped is set if the destination hears of the alert only through a group.
	Grouped bool      `json:"grouped,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

// DeliveryTo returns the record's delivery to a destination, if it has one.
func (r Record) DeliveryTo(id DestinationID) (Delivery, bool) {
	at := slices.IndexFunc(r.Deliveries, func(d Delivery) bool { return d.ID == id })
	if at < 0 {
		return Delivery{}, false
	}
	return r.Deliveries[at], true
}

// Copies returns an alert with the labels of each owner that a delivery is for.
func (r Record) Copies(alert alerting.Alert, d Delivery) (copies []alerting.Alert) {
	for _, i := range d.For {
		if 0 <= i && i < len(r.Audiences) {
			alert.Labels, alert.RunbookURL = r.Audiences[i].Labels, r.Audiences[i].RunbookURL
			copies = append(copies, alert)
		}
	}
	if len(copies) == 0 {
		alert.Labels, alert.RunbookURL = nil, ""
		return []alerting.Alert{alert}
	}
	return copies
}

// Adopted returns a record with the deliveries that its receipts imply, if it has no others.
// Such a record was sent by a release that knew neither routes nor labels.
func (r Record) Adopted(known []Destination) Record {
	if len(r.Deliveries) > 0 {
		return r
	}
	for _, to := range known {
		if r.Receipts[to.Name] != "" && !r.hasSender(to.Name) {
			r.Deliveries = append(r.Deliveries, Delivery{ID: to.ID, Sender: to.Name})
		}
	}
	return r
}

func (r Record) hasSender(name string) bool {
	return slices.ContainsFunc(r.Deliveries, func(d Delivery) bool { return d.Sender == name })
}

// Unresolved returns the deliveries whose destination may have the alert open.
func (r Record) Unresolved() []Delivery {
	return slices.DeleteFunc(slices.Clone(r.Deliveries), func(d Delivery) bool { return d.Grouped || r.Receipts[d.Sender] == Resolved })
}

// reopened returns a fresh record that keeps the ways and the labels of an incident
// whose resolve has yet to arrive, since only they can end it.
func (r Record) reopened(fresh Record) Record {
	fresh.Deliveries = r.Unresolved()
	if len(fresh.Deliveries) > 0 {
		fresh.Audiences, fresh.Labels, fresh.RunbookURL = r.Audiences, r.Labels, r.RunbookURL
	}
	return fresh
}
