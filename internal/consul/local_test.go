package consul_test

import (
	"reflect"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestLocalServicesNeedNoServer(t *testing.T) {
	t.Parallel()
	local := testrig.StartLoneClient(t)
	client := connect(t, consul.Config{Address: local.Addr})
	if got, err := client.LocalServices(t.Context()); err != nil || len(got) != 0 {
		t.Fatalf("a new Consul agent has %+v, %v", got, err)
	}
	want := consul.Service{ID: "web-1", Name: "web", Port: 80, Tags: []string{"v1"}, Meta: map[string]string{consul.PodServiceMeta: "proxy"}}
	if err := local.Client.Agent().ServiceRegister(&api.AgentServiceRegistration{ID: want.ID, Name: want.Name, Port: want.Port, Tags: want.Tags, Meta: want.Meta}); err != nil {
		t.Fatal(err)
	}
	if got, err := client.LocalServices(t.Context()); err != nil || !reflect.DeepEqual(got, []consul.Service{want}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
