//go:build recipes

package integration

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// ask returns the headers and body of an answer with status 200.
func ask(client *http.Client, method, url string) (http.Header, string, error) {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return nil, "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return response.Header, string(body), err
}

func newClient(keepAlive bool) *http.Client {
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: !keepAlive}, Timeout: testrig.Deadline}
}

// exporterRelease packs Debian's build as upstream packs its own: in one top folder, beside a licence.
func exporterRelease(t *testing.T, folder string) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipped := succeed(gzip.NewWriterLevel(&archive, gzip.BestSpeed))(t)
	w := tar.NewWriter(zipped)
	add := func(name string, mode int64, content []byte) error {
		err := w.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: mode, Size: int64(len(content)), Uid: 3434, Gid: 3434})
		if err == nil {
			_, err = w.Write(content)
		}
		return err
	}
	program := readProgram(t, "prometheus-node-exporter")
	if err := errors.Join(add("", 0o755, nil), add("LICENSE", 0o644, []byte("licence")), add("node_exporter", 0o755, program), w.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestRecipeNodeExporter(t *testing.T) {
	t.Parallel()
	folder := "node_exporter-1.5.0.linux-" + runtime.GOARCH
	archive := exporterRelease(t, folder)
	files := http.NewServeMux()
	files.HandleFunc("/"+folder+".tar.gz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) })
	server := httptest.NewServer(files)
	t.Cleanup(server.Close)

	r := startRecipe(t, "node-exporter", "9100", "nobody", "role=web", "role=db", "role=web")
	if output, code := r.run("cordon", "web03"); code != 0 {
		t.Fatalf("cordon gives %d: %s", code, output)
	}
	r.edit("https://artifacts.example", server.URL)
	r.edit(fmt.Sprintf(`%s: "%064d"`, runtime.GOARCH, 0), fmt.Sprintf(`%s: "%x"`, runtime.GOARCH, sha256.Sum256(archive)))
	monitor := r.startMonitor()
	r.rollOut()

	r.mainPIDs("node_exporter")
	monitor.waitDNS("metrics.node-exporter.service.consul.", r.endpoint(0), r.endpoint(1), r.endpoint(2))
	monitor.waitScraped("node_boot_time_seconds", "web01 "+r.endpoint(0), "web02 "+r.endpoint(1), "web03 "+r.endpoint(2))

	if output, code := r.run("suspend", "web02", "--for", "1h"); code != 0 {
		t.Fatalf("suspend gives %d: %s", code, output)
	}
	monitor.waitDNS("node-exporter.service.consul.", r.endpoint(0), r.endpoint(2))
	monitor.waitScraped("up", "web01 "+r.endpoint(0), "web03 "+r.endpoint(2))
}

// steadyLoad asks each node without pause, on new connections and on one that is kept
// alive, until the function that it returns is called. Go does not repeat a failed POST.
func (r *recipe) steadyLoad() (stop func() (answered int64)) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var clients sync.WaitGroup
	var answered atomic.Int64
	for i := range r.nodes {
		for _, keepAlive := range []bool{false, true} {
			clients.Go(func() {
				client := newClient(keepAlive)
				defer client.CloseIdleConnections()
				for pace.Sleep(ctx, 5*time.Millisecond) == nil {
					if _, body, err := ask(client, http.MethodPost, "http://"+r.endpoint(i)); err != nil || body != "app" {
						r.t.Errorf("a request to %s, with keep-alive %v, gives %q: %v", r.endpoint(i), keepAlive, body, err)
						return
					}
					answered.Add(1)
				}
			})
		}
	}
	r.t.Cleanup(clients.Wait)
	return func() int64 {
		cancel()
		clients.Wait()
		return answered.Load()
	}
}

// waitHeader waits until each node answers with its own value for a header.
func (r *recipe) waitHeader(name string, want ...string) {
	r.t.Helper()
	testrig.EventuallyNil(r.t, fmt.Sprintf("%s to be %v", name, want), func() error {
		var got []string
		for i := range r.nodes {
			header, _, err := ask(newClient(false), http.MethodGet, "http://"+r.endpoint(i))
			if err != nil {
				return err
			}
			got = append(got, header.Get(name))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

func TestRecipeHAProxy(t *testing.T) {
	t.Parallel()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "app") }))
	t.Cleanup(app.Close)
	r := startRecipe(t, "haproxy", "8080", "haproxy", "role=web,az=a", "role=web,az=b", "role=web,az=c")
	r.edit("127.0.0.1:3000", app.Listener.Addr().String())
	r.installProgram("/usr/sbin/haproxy")
	r.rollOut()
	r.waitHeader("X-Served-By", "web01", "web02", "web03")
	r.waitHeader("X-Zone", "a", "b", "c")
	masters := r.mainPIDs("haproxy")
	stopLoad := r.steadyLoad()

	r.edit("X-Zone", "X-Area")
	r.rollOut()
	r.waitHeader("X-Area", "a", "b", "c")

	if output, code := r.run("label", "web02", "az=d"); code != 0 {
		t.Fatalf("label gives %d: %s", code, output)
	}
	r.waitHeader("X-Area", "a", "d", "c")
	r.rollOut()

	good := r.text
	others := []map[string]uint64{r.Snapshot("intent/web02/"), r.Snapshot("intent/web03/")}
	r.edit("balance roundrobin", "balnace roundrobin")
	r.edit("progress_deadline: 2m", "progress_deadline: 10s")
	r.submit()
	testrig.EventuallyNil(t, "a page with haproxy's own error", func() error {
		pages := fmt.Sprintf("%+v", r.incidents("rollout_stalled"))
		if !strings.Contains(pages, "web01") || !strings.Contains(pages, "parsing [haproxy.cfg:21] : unknown keyword 'balnace'") {
			return fmt.Errorf("the pages are %s", pages)
		}
		return nil
	})
	for _, intents := range others {
		r.wantUntouched(intents)
	}
	r.waitHeader("X-Area", "a", "d", "c")

	r.text = good
	r.rollOut()
	r.waitOpen()
	answered := stopLoad()
	t.Logf("%d requests were answered", answered)
	if now := r.mainPIDs("haproxy"); !slices.Equal(now, masters) || answered == 0 {
		t.Errorf("the masters went from %v to %v, over %d requests", masters, now, answered)
	}
}

func TestRecipeRedis(t *testing.T) {
	t.Parallel()
	const password = "open-sesame"
	r := startRecipe(t, "redis", "6379", "redis", "role=web", "role=web,size=big", "role=web,size=small", "role=web,size=big")
	r.installProgram("/usr/bin/redis-server")
	r.Put("secrets/redis/password", password)
	wantMegabytes := func(want ...int64) {
		t.Helper()
		for i := range r.nodes {
			cli := exec.Command("redis-cli", "-h", nodeAddress(i), "-p", r.port, "config", "get", "maxmemory")
			cli.Env = []string{"REDISCLI_AUTH=" + password}
			if output, err := cli.CombinedOutput(); string(output) != fmt.Sprintf("maxmemory\n%d\n", want[i]<<20) {
				t.Errorf("%s has %q (%v), and not %d MiB", r.nodes[i].name, output, err, want[i])
			}
		}
	}
	r.rollOut()
	wantMegabytes(256, 2048, 256, 2048)
	before := r.mainPIDs("redis-server")

	r.edit("maxmemory: 2gb", "maxmemory: 3gb")
	r.rollOut()
	wantMegabytes(256, 3072, 256, 3072)
	for i, pid := range r.mainPIDs("redis-server") {
		if isBig := i%2 == 1; (pid != before[i]) != isBig {
			t.Errorf("redis on %s went from pid %d to %d", r.nodes[i].name, before[i], pid)
		}
	}
}
