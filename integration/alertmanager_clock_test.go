//go:build alertmanager

package integration

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/pkg/alerting"
)

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// skewClock returns a URL at which a sender's clock is ahead of Alertmanager's:
// the times that it sends are moved forward, and the date of each reply back.
func (f *fleet) skewClock(alertmanager string, ahead time.Duration) string {
	target, err := url.Parse(alertmanager)
	f.must(err)
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			body, _ := io.ReadAll(r.In.Body) // Alertmanager refuses half a body
			body = timestamp.ReplaceAllFunc(body, func(text []byte) []byte {
				at, _ := time.Parse(time.RFC3339Nano, string(text)) // the pattern matched
				return at.Add(ahead).AppendFormat(nil, time.RFC3339Nano)
			})
			r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		},
		ModifyResponse: func(r *http.Response) error {
			date, err := http.ParseTime(r.Header.Get("Date"))
			r.Header.Set("Date", date.Add(-ahead).Format(http.TimeFormat))
			return err
		},
	})
	f.t.Cleanup(server.Close)
	return server.URL
}

func TestAlertmanagerFiresAndResolvesWhateverTheSendersClock(t *testing.T) {
	t.Parallel()
	for _, ahead := range []time.Duration{20 * time.Millisecond, 2 * time.Second, 6 * time.Second, 48 * time.Hour, -time.Minute, -48 * time.Hour} {
		t.Run(ahead.String(), func(t *testing.T) {
			t.Parallel()
			f := &fleet{t: t}
			direct := f.startAlertmanager()
			skewed := f.skewClock(direct, ahead)
			alert := alerting.Alert{Key: "dsfarm/c1/test", Name: "test", StartsAt: time.Now()}
			for _, firing := range []int{1, 0, 1, 0} {
				// A new sender, as after a failover, has not seen Alertmanager's clock.
				sender, err := alerting.NewAlertmanager(alerting.AlertmanagerConfig{URL: skewed})
				f.must(err)
				alert.Resolved = firing == 0
				f.must(sender.Send(t.Context(), alert))
				waitFiring(t, direct, firing)
			}
		})
	}
}
