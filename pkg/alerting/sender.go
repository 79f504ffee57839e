package alerting

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	defaultTimeout = 10 * time.Second
	maxRetryAfter  = time.Hour
	maxReplyBytes  = 4096
)

// A sender keeps its destination inside a function, where no fmt verb or logger can reach the secrets.
type sender struct {
	name string
	send func(context.Context, Alert) error
}

func (s *sender) Name() string   { return s.name }
func (s *sender) String() string { return s.name }

func (s *sender) Send(ctx context.Context, alert Alert) error {
	if alert.Key == "" || strings.TrimSpace(alert.Name) == "" {
		return &SendError{Permanent: true, Err: fmt.Errorf("%s: an alert needs a Key and a Name", s.name)}
	}
	return s.send(ctx, alert.fitted())
}

// A destination is a URL that takes JSON.
type destination struct {
	name    string
	url     *url.URL
	timeout time.Duration
	secrets secrets
	check   string // what to check when the service refuses for good
}

// newSender returns a sender that posts what encode makes of each alert.
func newSender[Body any](d destination, encode func(Alert) Body) (*sender, error) {
	return d.sender(func(ctx context.Context, alert Alert) error {
		_, err := d.post(ctx, encode(alert))
		return err
	})
}

// sender completes the destination, and bounds each call of send by its timeout.
func (d *destination) sender(send func(context.Context, Alert) error) (*sender, error) {
	if d.timeout < 0 {
		return nil, errors.New("the timeout is negative: leave it at zero for 10 seconds")
	}
	d.secrets.addCredentials(d.url)
	return &sender{name: d.name, send: func(ctx context.Context, alert Alert) error {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(d.timeout, defaultTimeout))
		defer cancel()
		return send(ctx, alert)
	}}, nil
}

// Alerts are rare, so a kept connection would mostly be a dead one, and a sender needs no Close.
var transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}

// post uses the transport directly. A client would put the URL in its errors, and would follow a redirect
// either with the secrets or as a GET that delivers nothing and succeeds.
// It returns the date of the reply, which is zero if there is none.
func (d *destination) post(ctx context.Context, message any) (date time.Time, err error) {
	body, err := json.Marshal(message)
	if err != nil {
		return date, &SendError{Permanent: true, Err: fmt.Errorf("%s: encode the alert: %w", d.name, err)}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url.String(), bytes.NewReader(body))
	if err != nil {
		return date, d.unreachable(ctx, err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "dsfarm")
	if user := d.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return date, d.unreachable(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return date, d.refused(response)
	}
	date, _ = http.ParseTime(response.Header.Get("Date")) // zero if it is missing
	return date, nil
}

func (d *destination) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return &SendError{Err: fmt.Errorf("%s: no reply: %w", d.name, ctx.Err())}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return &SendError{Err: fmt.Errorf("%s: no reply: %s", d.name, d.secrets.hide(err.Error()))}
}

func (d *destination) refused(response *http.Response) error {
	code := response.StatusCode
	failure := &SendError{
		StatusCode: code,
		Permanent:  code < 500 && code != http.StatusRequestTimeout && code != http.StatusTooEarly && code != http.StatusTooManyRequests,
		RetryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now()),
	}
	// The status line's own text is the server's, and could repeat a secret.
	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", d.name, code, http.StatusText(code)))
	if code/100 == 3 {
		failure.Err = fmt.Errorf("%s: redirects are not followed, so configure the final URL", message)
		return failure
	}
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)) // the status is the verdict; a broken body adds nothing
	if text := d.secrets.hide(string(reply)); text != "" {
		message += " (" + text + ")"
	}
	if failure.Permanent {
		message += ": check " + d.check
	}
	failure.Err = errors.New(message)
	return failure
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

// parseURL reads an http or https URL. Its errors never repeat the text, which may be a secret.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case text == "":
		return nil, errors.New("the URL is empty: give one that starts with https:// or http://")
	case strings.ContainsFunc(text, unicode.IsSpace):
		return nil, errors.New("the URL holds a space or a line break: give one URL and nothing else")
	case !strings.HasPrefix(strings.ToLower(text), "http://") && !strings.HasPrefix(strings.ToLower(text), "https://"):
		return nil, errors.New("the URL must start with https:// or http://")
	case err != nil:
		return nil, errors.New("the URL is malformed: check its port, and percent-encode any of / ? # % in a password")
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host: write https://host/path")
	case strings.ContainsAny(u.Host, `,;"'<>`):
		return nil, errors.New("the URL's host holds a separator or a quote: give one URL and nothing else")
	}
	return u, nil
}

// parseServiceURL is parseURL for a service whose host is named in messages.
func parseServiceURL(text string) (*url.URL, error) {
	u, err := parseURL(text)
	// http://user:12/34@host parses, with half of the password as its port.
	if err == nil && strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return nil, errors.New("the URL has an @ after its host: percent-encode it, and any of / ? # in a password")
	}
	return u, err
}
