package alerting

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

func failure(t *testing.T, s Sender) *SendError {
	t.Helper()
	err := s.Send(t.Context(), contention)
	failed, ok := errors.AsType[*SendError](err)
	if !ok {
		t.Fatalf("got %v, want a SendError", err)
	}
	return failed
}

func TestFailuresSayWhetherToRetry(t *testing.T) {
	for code, permanent := range map[int]bool{400: true, 403: true, 404: true, 410: true, 408: false, 429: false, 500: false, 503: false} {
		address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "30")
			http.Error(w, "channel_is_archived", code)
		})
		got := failure(t, must(NewWebhook(WebhookConfig{URL: address})))
		if got.Permanent != permanent || got.StatusCode != code || got.RetryAfter != 30*time.Second || !strings.Contains(got.Error(), "channel_is_archived") {
			t.Errorf("%d: got %#v: %[2]v", code, got)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := contention.StartsAt
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "99999999999999999": time.Hour,
		now.Add(time.Minute).Format(http.TimeFormat):  time.Minute,
		now.Add(-time.Minute).Format(http.TimeFormat): 0,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q: got %v, want %v", header, got, want)
		}
	}
}

func TestASilentServiceTimesOut(t *testing.T) {
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	got := failure(t, must(NewWebhook(WebhookConfig{URL: address, Timeout: 20 * time.Millisecond})))
	if got.Permanent || !errors.Is(got, context.DeadlineExceeded) {
		t.Errorf("got %#v", got)
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for _, code := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere, code) })
		if got := failure(t, must(NewPagerDuty(PagerDutyConfig{RoutingKey: mainKey, URL: address}))); !got.Permanent {
			t.Errorf("%d: got %#v", code, got)
		}
	}
}

func TestAnAlertNeedsAnIdentity(t *testing.T) {
	address := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the alert was sent") })
	err := must(NewWebhook(WebhookConfig{URL: address})).Send(t.Context(), Alert{Name: "n"})
	if got, ok := errors.AsType[*SendError](err); !ok || !got.Permanent {
		t.Errorf("got %v", err)
	}
}

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	// The last is the start of the Authorization header's base64.
	for _, secret := range []string{mainKey[:8], lowKey[:8], "hunter", "t0ken", "qu3ry", "b3bzomh1"} {
		if strings.Contains(strings.ToLower(text), secret) {
			t.Errorf("%q is in %q", secret, text)
		}
	}
}

func TestSecretsAppearNowhere(t *testing.T) {
	echo := func(r *http.Request) string {
		body, _ := io.ReadAll(r.Body)
		_, password, _ := r.BasicAuth()
		return fmt.Sprintf("%s %s %s %.26s", r.RequestURI, password, r.Header.Get("Authorization"), body)
	}
	raw := func(format string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			text := echo(r)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = fmt.Fprintf(conn, format, text)
				_ = conn.Close()
			}
		}
	}
	for name, handler := range map[string]http.HandlerFunc{
		"body":        raw("HTTP/1.1 400 No\r\n\r\n%s"),
		"status line": raw("HTTP/1.1 500 %s\r\n\r\n"),
		"redirect":    raw("HTTP/1.1 302 Found\r\nLocation: %[1]s\r\n\r\n%[1]s"),
		"bad header":  raw("HTTP/1.1 500 No\r\n%q\r\n\r\n"),
		"hang-up":     raw("%.0s"),
		"escaped": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, strings.ToUpper(url.QueryEscape(echo(r))), http.StatusBadGateway)
		},
	} {
		t.Run(name, func(t *testing.T) {
			base := strings.Replace(serve(t, handler), "//", "//ops:hunter2@", 1)
			for _, s := range []Sender{
				must(NewPagerDuty(PagerDutyConfig{RoutingKey: mainKey, LowUrgencyRoutingKey: lowKey, URL: base})),
				must(NewAlertmanager(AlertmanagerConfig{URL: base + "?token=qu3ry"})),
				must(NewWebhook(WebhookConfig{URL: base + "/services/T0ken?sig=qu3ry"})),
			} {
				wantNoSecret(t, fmt.Sprintf("%v %#[1]v", failure(t, s)))
				wantNoSecret(t, fmt.Sprintf("%v %+[1]v %#[1]v %[2]s %+[3]v", s, s.Name(), struct{ held Sender }{s}))
			}
		})
	}
}

func TestBadConfigsAreRefusedWithoutAnEcho(t *testing.T) {
	const local = "http://127.0.0.1:1"
	refusal := func(_ Sender, err error) string { return fmt.Sprint(err) }
	for want, got := range map[string]string{
		"routing key is empty": refusal(NewPagerDuty(PagerDutyConfig{RoutingKey: "KEY=" + mainKey, URL: local})),
		"low-urgency":          refusal(NewPagerDuty(PagerDutyConfig{RoutingKey: mainKey, LowUrgencyRoutingKey: lowKey + "\n", URL: local})),
		"negative":             refusal(NewPagerDuty(PagerDutyConfig{RoutingKey: mainKey, URL: local, Timeout: -1})),
		"URL is empty":         refusal(NewAlertmanager(AlertmanagerConfig{})),
		"malformed":            refusal(NewAlertmanager(AlertmanagerConfig{URL: "http://ops:hunter%@am"})),
		"@ after its host":     refusal(NewAlertmanager(AlertmanagerConfig{URL: "http://ops:12/hunter@am"})),
		"separator":            refusal(NewAlertmanager(AlertmanagerConfig{URL: "http://am1,http://am2"})),
		"API v1":               refusal(NewAlertmanager(AlertmanagerConfig{URL: local + "/api/v1/alerts"})),
		"must start with":      refusal(NewWebhook(WebhookConfig{URL: "hooks.example/t0ken"})),
		"no host":              refusal(NewWebhook(WebhookConfig{URL: "https:///t0ken"})),
		"space":                refusal(NewWebhook(WebhookConfig{URL: local + "/t0ken # prod"})),
		"use json or slack":    refusal(NewWebhook(WebhookConfig{URL: local, Format: "t0ken"})),
	} {
		wantNoSecret(t, got)
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
