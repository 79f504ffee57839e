//go:build recipes

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// monitor is a host that runs no pod, and finds the recipe's through its own Consul agent.
type monitor struct {
	r          *recipe
	dns        *net.Resolver
	prometheus string
}

func (r *recipe) reservePort() int {
	r.t.Helper()
	port, reservation, err := localconsul.ReservePort()
	r.must(err)
	r.t.Cleanup(func() { _ = reservation.Close() })
	return port
}

// startMonitor runs Prometheus with the job that the manual gives.
func (r *recipe) startMonitor() *monitor {
	r.t.Helper()
	dnsPort := r.reservePort()
	client := r.StartClient(r.t, testrig.WithConfig(fmt.Sprintf(`{"ports": {"dns": %d}}`, dnsPort)))
	m := &monitor{r: r, prometheus: fmt.Sprint("127.0.0.1:", r.reservePort())}
	m.dns = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, fmt.Sprint("127.0.0.1:", dnsPort))
	}}
	job := regexp.MustCompile("scrape_configs:[^`]+").FindString(readShipped(r.t, "../docs/services.md"))
	config := "global: {scrape_interval: 2s}\n" + strings.Replace(job, `"127.0.0.1:8500"`, fmt.Sprintf("%q, refresh_interval: 1s", client.Addr), 1)
	cmd := exec.Command("prometheus", "--config.file", r.file(config), "--storage.tsdb.path", r.t.TempDir(), "--web.listen-address", m.prometheus)
	cmd.Env = client.Env()
	testrig.StartProcess(r.t, cmd)
	return m
}

func (m *monitor) wait(what string, read func() ([]string, error), want []string) {
	m.r.t.Helper()
	testrig.EventuallyNil(m.r.t, fmt.Sprintf("%s to be %q", what, want), func() error {
		got, err := read()
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("it is %q", got)
		}
		return err
	})
}

// waitDNS waits until a name's SRV records lead to exactly these endpoints.
func (m *monitor) waitDNS(name string, want ...string) {
	m.r.t.Helper()
	m.wait(name, func() (endpoints []string, err error) {
		_, records, err := m.dns.LookupSRV(m.r.t.Context(), "", "", name)
		for _, record := range records {
			addresses, err := m.dns.LookupIP(m.r.t.Context(), "ip4", record.Target)
			if err != nil {
				return nil, err
			}
			endpoints = append(endpoints, fmt.Sprint(addresses[0], ":", record.Port))
		}
		return endpoints, err
	}, want)
}

// waitScraped waits until Prometheus has a metric from exactly these, each as "NODE ENDPOINT".
func (m *monitor) waitScraped(metric string, want ...string) {
	m.r.t.Helper()
	m.wait("the sources of "+metric, func() (sources []string, err error) {
		_, body, err := ask(newClient(false), http.MethodGet, "http://"+m.prometheus+"/api/v1/query?query="+metric)
		var answer struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		if err == nil {
			err = json.Unmarshal([]byte(body), &answer)
		}
		for _, series := range answer.Data.Result {
			sources = append(sources, series.Metric["node"]+" "+series.Metric["instance"])
		}
		return sources, err
	}, want)
}
