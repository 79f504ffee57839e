package check

import (
	"encoding/json"
	"slices"
	"strings"
)

// Alert is the end of an alert's key, such as invalid_spec/daemon_sets/logs.
type Alert string

// The alerts that are about no set.
const (
	Unreachable Alert = "consul_unreachable"
	Rewound     Alert = "store_rewound"
	// nodesDown can follow a restore, which brings back nodes that have long ended.
	nodesDown Alert = "nodes_down"
)

func firing(value []byte) bool {
	var record struct{ Resolved bool }
	return json.Unmarshal(value, &record) == nil && !record.Resolved
}

// Opened returns the alerts that the write turns on. Without Before, it returns
// all that it may have.
func (w Write) Opened() (opened []Alert) {
	for _, op := range w.Ops {
		if name, ok := strings.CutPrefix(op.Key, "dsfarm/alerts/"); ok && op.Puts() && firing(op.Value) && !firing(w.Before[op.Key].Value) {
			opened = append(opened, Alert(name))
		}
	}
	return opened
}

// Firing returns the stored alerts that are not resolved.
func (s Store) Firing() (alerts []Alert) {
	for _, name := range s.Under("dsfarm/alerts/") {
		if firing(s["dsfarm/alerts/"+name].Value) {
			alerts = append(alerts, Alert(name))
		}
	}
	return alerts
}

// groupMark is in the key of an incident that stands for many alerts of one name.
const groupMark = "/group/"

// burst is how many alerts of one name get an incident each before the rest are grouped.
const burst = 5

// Owed returns the incidents that the stored alerts call for: an alert's own, or else its group's.
func (s Store) Owed() (incidents []Alert) {
	for _, alert := range s.Firing() {
		var record struct {
			Name       string
			Deliveries []struct {
				ID      string
				Grouped bool
			}
		}
		_ = json.Unmarshal(s["dsfarm/alerts/"+string(alert)].Value, &record) // Firing has read it
		if len(record.Deliveries) > 0 && record.Deliveries[0].Grouped {
			alert = Alert(record.Name + groupMark + record.Deliveries[0].ID)
		}
		incidents = append(incidents, alert)
	}
	return incidents
}

// Pages is a whole run's paging.
type Pages struct {
	// Incidents counts what the pager opened, and Openings what farms stored.
	Incidents, Openings map[Alert]int
	// Lasting had their cause from the first fault to the last.
	Lasting []Alert
	// Calm never gave cause for any alert.
	Calm Set
	// Restores can each bring back a cause that had ended.
	Restores int
	// Outages counts those of over a minute.
	Outages int
}

// Judge returns the promises that the paging breaks.
func (p Pages) Judge() (found []Violation) {
	if got := p.Incidents[Unreachable]; got != p.Outages {
		found = broke(Paging, "%d long outages gave %d %s incidents", p.Outages, got, Unreachable)
	}
	for _, alert := range p.Lasting {
		if got := p.Incidents[alert]; got != 1 {
			found = append(found, broke(Paging, "the lasting %s gave %d incidents", alert, got)...)
		}
	}
	for alert, got := range p.Incidents {
		name, _, _ := strings.Cut(string(alert), "/")
		sets := setInKey.FindAllString(string(alert), -1)
		grouped := strings.HasPrefix(string(alert), name+groupMark)
		switch {
		case alert == Unreachable:
		case alert == Rewound || alert == nodesDown:
			if p.Restores == 0 || got > p.Openings[alert]+p.Restores {
				found = append(found, broke(Paging, "%d restores gave %d %s incidents", p.Restores, got, alert)...)
			}
		case grouped && p.opened(name) <= burst:
			found = append(found, broke(Paging, "only %d alerts gave the group %s", p.opened(name), alert)...)
		case !grouped && string(alert) != strings.Join(append([]string{name}, sets...), "/"):
			found = append(found, broke(Paging, "%s is about something other than sets", alert)...)
		case slices.Contains(sets, string(p.Calm)):
			found = append(found, broke(Paging, "%s had no cause", alert)...)
		case got > p.Openings[alert]+p.Restores:
			found = append(found, broke(Paging, "%s opened %d times and gave %d incidents", alert, p.Openings[alert], got)...)
		}
	}
	return found
}

// opened counts the different alerts of one name that farms stored.
func (p Pages) opened(name string) (count int) {
	for alert := range p.Openings {
		if strings.HasPrefix(string(alert), name+"/") && !strings.HasPrefix(string(alert), name+groupMark) {
			count++
		}
	}
	return count
}
