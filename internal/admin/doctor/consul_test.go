package doctor_test

import (
	"net/http"
	"testing"

	"github.com/dsfarm/dsfarm/internal/admin/doctor"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestAConsulThatAnswersIsNotAWrongAddress(t *testing.T) {
	lone := consul.Config{Address: testrig.StartLoneClient(t).Addr}
	wantCheck(t, lone, "consul", doctor.OK, "answers")
	wantCheck(t, lone, "leader", doctor.Fail, "knows no server")

	server := testrig.StartConsul(t)
	wantCheck(t, consul.Config{Address: server.Addr, Datacenter: "nowhere"}, "consul", doctor.Fail, "Check --datacenter")

	proxy := testrig.StartProxy(t, server)
	proxy.Set(testrig.Status(http.StatusTooManyRequests))
	wantCheck(t, consul.Config{Address: proxy.Addr}, "consul", doctor.Fail, "rate limits")

	t.Setenv("CONSUL_NAMESPACE", "team")
	wantCheck(t, consul.Config{Address: server.Addr}, "consul", doctor.Fail, "Unset CONSUL_NAMESPACE")
}

func TestAClientWhoseServerHasDied(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	client := server.StartClient(t)
	server.Kill()
	wantCheck(t, consul.Config{Address: client.Addr}, "leader", doctor.Fail, "consul members")
}
