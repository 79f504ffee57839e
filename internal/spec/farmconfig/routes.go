package farmconfig

import (
	"errors"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// maxRoutes bounds the senders, each of which has goroutines of its own.
const maxRoutes = 200

type route struct {
	when    labels.Selector
	senders []Sender
}

func (c *Config) alerts(alerts *yaml.Node, dir secretDir) error {
	var routes []route
	senders, err := dir.senders(alerts, document.Table{
		"nodes_down": document.Into(&c.NodesDown, nodesDown),
		"routes":     document.Into(&routes, dir.routes),
	})
	c.Routing.Default = c.add(senders, "")
	for _, r := range routes {
		c.Routing.Routes = append(c.Routing.Routes, alertbook.Route{When: r.when, To: c.add(r.senders, "["+r.when.String()+"]")})
	}
	return err
}

// add takes the senders that are new, and returns the destinations of all. The suffix
// tells them from others of their kind; an Alertmanager's own name does that already.
func (c *Config) add(senders []Sender, suffix string) (to []alertbook.Destination) {
	for _, sender := range senders {
		if at := slices.IndexFunc(c.Senders, func(s Sender) bool { return s.To.ID == sender.To.ID }); at >= 0 {
			to = append(to, c.Senders[at].To)
			continue
		}
		if _, isAlertmanager := sender.Sender.(alerting.Repeater); !isAlertmanager {
			sender.To.Name += suffix
		}
		c.Senders, to = append(c.Senders, sender), append(to, sender.To)
	}
	return to
}

func (dir secretDir) routes(list *yaml.Node) ([]route, error) {
	if len(list.Content) > maxRoutes {
		return nil, fmt.Errorf("there are over %d routes; join some with a selector such as team in (a, b)", maxRoutes)
	}
	firstLine := map[string]int{}
	return document.List(list, func(item *yaml.Node) (r route, err error) {
		var when *yaml.Node
		r.senders, err = dir.senders(item, document.Table{"when": document.Keep(&when)})
		switch {
		case err != nil:
			return r, err
		case when == nil:
			return r, document.Errorf(item, "the route has no when; add a selector over the alert's labels, such as when: team=edge")
		case len(r.senders) == 0:
			return r, document.Errorf(item, "the route has no sender; add pagerduty, alertmanager or webhook beside its when")
		}
		r.when, err = selector(when)
		if first, repeated := firstLine[r.when.String()]; err == nil && repeated {
			err = fmt.Errorf("the route on line %d has the same selector and takes every such alert; put the senders in one route", first)
		}
		firstLine[r.when.String()] = item.Line
		return r, document.InField("when", when, err)
	})
}

func selector(node *yaml.Node) (labels.Selector, error) {
	text, err := trimmed(node)
	if err != nil {
		return labels.Selector{}, err
	}
	parsed, err := labels.ParseSelector(text)
	if err != nil && secretLike.MatchString(text) {
		err = errors.New("this is not a selector; write one such as team=edge")
	}
	return parsed, err
}
