package doctor

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// checkConsul also reports whether there is any use in reading more.
func checkConsul(ctx context.Context, client *consul.Client) (checks []Check, usable bool) {
	// A consistent read succeeds only if Consul has a leader and a quorum.
	_, err := client.Get(ctx, keys.Cluster)
	answers := check("consul", OK, "%s answers", client.Address())
	if err == nil || errors.Is(err, consul.ErrDenied) && !strings.Contains(err.Error(), "ACL not found") {
		permissions := checkPermissions(ctx, client)
		return []Check{answers, check("leader", OK, "Consul has a leader"), permissions}, permissions.Result != Fail
	}
	failure := diagnose(err)
	if failure.Name == answers.Name {
		return []Check{failure}, false
	}
	return []Check{answers, failure}, false
}

// diagnose says why a read failed. It blames the address only if nothing there
// answered as Consul does.
func diagnose(err error) Check {
	if errors.Is(err, consul.ErrDenied) {
		return check("permissions", Fail, "Consul does not know this token. Check CONSUL_HTTP_TOKEN or --token")
	}
	var reply consul.StatusError
	if status, ok := errors.AsType[*consul.StatusError](err); ok {
		reply = *status
	}
	says := func(text string) bool { return strings.Contains(reply.Text, text) }
	switch {
	case says("No cluster leader"):
		return check("leader", Fail, "Consul has no leader. See: consul operator raft list-peers -stale")
	case says("No known Consul servers"):
		return check("leader", Fail, "this Consul agent knows no server. Check its retry_join, and that the servers run. See: consul members")
	case says("rpc error"):
		return check("leader", Fail, "this Consul agent gets no answer from the servers (%s). See: consul members", reply.Text)
	case says("No path to datacenter"):
		return check("consul", Fail, "%v. Check --datacenter against: consul catalog datacenters", err)
	case says("Enterprise"):
		return check("consul", Fail, "%v. Unset CONSUL_NAMESPACE and CONSUL_PARTITION", err)
	case reply.Code == http.StatusTooManyRequests || reply.Code == http.StatusServiceUnavailable:
		return check("consul", Fail, "%v. Check Consul's load and rate limits, and any proxy in front of it", err)
	case reply.Code == http.StatusInternalServerError:
		return check("consul", Fail, "%v. Read Consul's log", err)
	default:
		return check("consul", Fail, "%v. Check CONSUL_HTTP_ADDR or --http-addr", err)
	}
}
