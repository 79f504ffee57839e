package alerting_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/dsfarm/dsfarm/pkg/alerting"
)

func Example() {
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()

	sender, err := alerting.NewWebhook(alerting.WebhookConfig{URL: busy.URL, Format: alerting.FormatSlack})
	if err != nil {
		fmt.Println(err)
		return
	}
	err = sender.Send(context.Background(), alerting.Alert{
		Key:      "prod/rollout_stalled/logship",
		Name:     "rollout_stalled",
		Severity: alerting.Critical,
		Summary:  "logship has made no progress for 10m",
	})
	if failure, ok := errors.AsType[*alerting.SendError](err); ok && !failure.Permanent {
		fmt.Printf("%v; retry in %v\n", failure, failure.RetryAfter)
	}
	// Output: webhook answered 429 Too Many Requests; retry in 30s
}
