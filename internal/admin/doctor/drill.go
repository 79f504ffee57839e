package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// Drill is a test page.
type Drill struct {
	Severity alerting.Severity
	Source   string
	URL      string
	// OpenFor is the time from the page to its resolution.
	OpenFor time.Duration
}

// Outcome is how a drill went with one sender.
type Outcome struct {
	Sender    string `json:"sender"`
	Triggered bool   `json:"triggered"`
	Resolved  bool   `json:"resolved"`
	Error     string `json:"error,omitempty"`
}

// Run pages every sender, and resolves the page even if ctx ends first.
func (d Drill) Run(ctx context.Context, senders []farmconfig.Sender) []Outcome {
	alert := alerting.Alert{
		Key: "dsfarm/test/" + strings.ToLower(rand.Text()[:8]), Name: "test", Severity: d.Severity,
		Summary: "dsfarm test page: nothing is wrong", Description: "Someone ran 'dsfarm alert test'. This page resolves by itself.",
		Source: d.Source, URL: d.URL, StartsAt: time.Now().UTC(),
	}
	over := alert
	over.Resolved = true
	outcomes := make([]Outcome, len(senders))
	var group sync.WaitGroup
	for i, sender := range senders {
		group.Go(func() {
			outcome := &outcomes[i]
			outcome.Sender = sender.Name()
			err := sender.Send(ctx, alert)
			outcome.Triggered = err == nil
			if outcome.Triggered {
				_ = pace.Sleep(ctx, d.OpenFor) // an interruption only brings the resolution forward
			}
			// A page whose reply was lost may be open too.
			errResolve := sender.Send(context.WithoutCancel(ctx), over)
			outcome.Resolved = outcome.Triggered && errResolve == nil
			if err = cmp.Or(err, errResolve); err != nil {
				outcome.Error = err.Error()
			}
		})
	}
	group.Wait()
	return outcomes
}
