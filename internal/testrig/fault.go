package testrig

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Request is what a fault's predicate sees of a request to Consul.
type Request struct {
	Method string
	Path   string // such as /v1/kv/labels/node/
	Query  url.Values
	Header http.Header
	Body   []byte
}

// IsTxn reports whether the request is a transaction.
func (r Request) IsTxn() bool { return r.Path == "/v1/txn" }

// IsList reports whether the request lists keys, with or without their values.
func (r Request) IsList() bool {
	return r.Method == http.MethodGet && r.Under("") && (r.Query.Has("recurse") || r.Query.Has("keys"))
}

// Under reports whether the request is to the KV endpoint, for a key or prefix that starts with prefix.
func (r Request) Under(prefix string) bool { return strings.HasPrefix(r.Path, "/v1/kv/"+prefix) }

type faultKind int

const (
	pass faultKind = iota
	cut
	delay
	late
	status
	dropTxnReply
	emptyList
	lowerIndex
)

// Fault is one way for a Proxy to misbehave.
type Fault struct {
	kind   faultKind
	delay  time.Duration
	status int
	when   func(Request) bool
	times  int // 0 is no limit
}

// Pass is no fault.
func Pass() Fault { return Fault{} }

// Cut closes the connection of each request, those in flight included, without an answer.
func Cut() Fault { return Fault{kind: cut} }

// Delay holds each request for d before passing it on.
func Delay(d time.Duration) Fault { return Fault{kind: delay, delay: d} }

// LateTxn holds each transaction for d, and then passes it on even if its sender
// has given up or died, as a congested network can.
func LateTxn(d time.Duration) Fault { return Fault{kind: late, delay: d, when: Request.IsTxn} }

// Status answers with an HTTP status, without asking Consul.
func Status(code int) Fault { return Fault{kind: status, status: code} }

// DropTxnReply lets a transaction commit, then closes the connection without an
// answer. One that rolls back is answered as usual.
func DropTxnReply() Fault { return Fault{kind: dropTxnReply} }

// EmptyList answers each list, watches in flight included, as Consul does for a
// token that may read nothing: no keys, no error and the true index.
func EmptyList() Fault { return Fault{kind: emptyList} }

// LowerIndex halves the index of each reply, and leaves its body alone.
func LowerIndex() Fault { return Fault{kind: lowerIndex} }

// When limits the fault to the requests that match, which must not call the Proxy.
func (f Fault) When(match func(Request) bool) Fault {
	f.when = match
	return f
}

// Times limits the fault to the next n requests that it would affect.
func (f Fault) Times(n int) Fault {
	if n <= 0 {
		return Pass()
	}
	f.times = n
	return f
}
