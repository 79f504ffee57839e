package consul

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// ErrDenied marks an error that Consul's ACLs caused.
var ErrDenied = errors.New("permission denied by Consul's ACLs")

// errNoReply ends a request that has outlasted its own timeout.
var errNoReply = fmt.Errorf("no reply: %w", context.DeadlineExceeded)

// StatusError is a reply that reports a failure other than a denial.
type StatusError struct {
	Code int
	Text string
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the reply from Consul is %d %s: %s", e.Code, http.StatusText(e.Code), e.Text), ": ")
}

// maxErrorText keeps a proxy's error page out of logs and alerts.
const maxErrorText = 200

func newStatusError(status int, body string) error {
	body = strings.TrimSpace(body)
	if len(body) > maxErrorText {
		body = strings.ToValidUTF8(body[:maxErrorText], "") + "..."
	}
	if status == http.StatusForbidden || isDenial(body) {
		return fmt.Errorf("%w (%s); check the token and its policy", ErrDenied, body)
	}
	return &StatusError{Code: status, Text: body}
}

func isDenial(text string) bool {
	return strings.Contains(text, "Permission denied") || strings.Contains(text, "ACL not found")
}

// transportError says where Consul was looked for, without the request's URL.
func (c *Client) transportError(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("cannot reach Consul at %s: %w", c.Address(), err)
}

// notConsul is the error for a reply that Consul would not give.
func (c *Client) notConsul(flaw string) error {
	return fmt.Errorf("the reply %s; check that %s is Consul", flaw, c.Address())
}

// Rollback is the error of a transaction that changed nothing because some of
// its operations failed.
type Rollback struct {
	Failures []Failure
}

// Failure is one failed operation.
type Failure struct {
	// Op is the operation's position in the transaction.
	Op   int
	Key  string
	What string
}

// Denied reports whether the operation lacked permission, as opposed to losing
// a race.
func (f Failure) Denied() bool { return isDenial(f.What) }

func (r *Rollback) Error() string {
	first := r.Failures[0]
	return fmt.Sprintf("transaction rolled back at %s: %s", first.Key, first.What)
}

// Is makes a rollback for lack of permission match ErrDenied.
func (r *Rollback) Is(target error) bool {
	for _, failure := range r.Failures {
		if failure.Denied() {
			return target == ErrDenied
		}
	}
	return false
}

// IsConflict reports whether err is a transaction that lost a race.
func IsConflict(err error) bool {
	_, rolledBack := errors.AsType[*Rollback](err)
	return rolledBack && !errors.Is(err, ErrDenied)
}
