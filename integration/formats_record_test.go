package integration

import (
	"encoding/json"
	"flag"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

var recordFormat = flag.String("record-format", "", "write a new fixture, under this name, to testdata/formats")

// exported is one key of `consul kv export`.
type exported struct {
	Key   string `json:"key"`
	Flags uint64 `json:"flags"`
	Value []byte `json:"value"`
}

// withLastingPager is withPager for a URL that is the same in every run, since a stored alert
// names its pager by a digest of that. The host does not exist: f.pager answers as the proxy.
func (f *fleet) withLastingPager() *fleet {
	f.pager = testrig.StartPager(f.t)
	address, err := url.Parse(f.pager.URL)
	f.must(err)
	f.env = append(f.env, "HTTP_PROXY=http://"+address.Host, "NO_PROXY=", "no_proxy=")
	f.pageAt("http://pager.invalid" + address.Path)
	return f
}

// recordFixture runs a fleet into the state that the tests of formats expect, and saves it.
func recordFixture(t *testing.T, dir string) {
	f := newFleet(t).withLastingPager()
	f.must(os.Mkdir(dir, 0o755)) // fails on a fixture that exists
	// A store in use has higher indexes than an import into a new one gives.
	for i := range 200 {
		f.Put("wear", strconv.Itoa(i))
	}
	f.Delete("wear")
	running := f.startFarm("--name", "recorder")
	start := func(name, labels string) *node {
		return f.startNode(name, "--cpus", "4", "--memory", "8G", "--address", "127.0.0.2", "--label", labels)
	}
	web1, web2 := start("web1", "role=web"), start("web2", "role=web,az=b")
	start("web3", "role=db,monitored=yes")
	manifest := func(pod, more string) string {
		return "{id: " + pod + ", launchables: {main: {launchable_type: exec, command: [sleep, '600'], cgroup: {cpus: 0.5, memory: 64M}}}, " + more + "}"
	}
	app := func(version, deadline string) string {
		return "node_selector: role=web\nrollout: {min_ready: 100ms, progress_deadline: " + deadline + "}\nmanifest: " + manifest("app", "config: {v: "+version+"}")
	}
	f.apply(ds("app"), app("old", "10m"))
	f.apply(ds("monitor"), quickSpec("monitored", manifest("monitor", "ports: [9100]"), "max_removals: 0"))
	f.apply(ds("retired"), quickSpec("role=db", manifest("retired", "config: {}")))
	f.apply(rc("api"), quickSpec("az=b", manifest("api", "status: {command: ['true']}"), "replicas_desired: 1", "pod_labels: {team: shop}"))
	f.waitReason(ds("app"), status.Running, 2)
	f.waitReason(ds("monitor"), status.Running, 1)
	f.waitReason(ds("retired"), status.Running, 1)
	f.waitReason(rc("api"), status.Running, 1)

	f.recordCache()

	f.Delete(keys.Spec(ds("retired")))
	f.waitGone(keys.Status(ds("retired")), "reality/web3/retired")
	f.label("role=db", "web3")
	f.Put(keys.Taint("web3", keys.Cordoned), "new disks")
	f.Put(keys.Approval(rc("api")), "1")
	web1.end(syscall.SIGKILL)
	f.apply(ds("app"), app("new", "2s"))
	f.waitValue("intent/web1/app", "new")
	f.destroySession(web1.session())
	f.waitState(ds("app"), status.Stalled)
	f.waitOpen("removals_held", "rollout_stalled")
	for _, key := range f.Keys("dsfarm/alerts/") {
		f.waitValue(key, `"triggered"`)
	}
	f.waitValue(keys.SetEvents(ds("app")), "stalled")
	f.waitValue(keys.Downs.Node("web1"), "Z")

	var pairs []exported
	f.must(json.Unmarshal([]byte(f.CLI("kv", "export")), &pairs))
	for i := range pairs {
		pairs[i].Value = anonymous(pairs[i].Value, filepath.Dir(web2.root))
	}
	f.must(os.WriteFile(filepath.Join(dir, "kv.json"), status.Encode(pairs), 0o600))
	running.stop()
	web2.end(syscall.SIGTERM)
	f.must(fs.WalkDir(os.DirFS(web2.root), ".", func(path string, entry fs.DirEntry, err error) error {
		// pipes/ is of no use without the processes that hold them open.
		if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(path, "pipes/") {
			to := filepath.Join(dir, "root", path)
			f.must(os.MkdirAll(filepath.Dir(to), 0o755))
			f.must(os.WriteFile(to, anonymous(f.read(web2.root, path), filepath.Dir(web2.root)), 0o600))
		}
		return err
	}))
}

// recordCache adds a frozen set on web2 that stores all that the first format has no place for.
func (f *fleet) recordCache() {
	f.Put("secrets/cache", "an-example-password")
	file := f.file(`id: cache
node_selector: az=b
rollout: {min_ready: 100ms, by: az}
overrides:
  - {when: role=web, manifest: {config: {size: large}}}
manifest:
  id: cache
  requires: [api]
  config: {size: small}
  secrets: {password: {consul: secrets/cache}}
  files: {cache.conf: "${{ config.size }} ${{ node.labels.az }} ${{ secrets.password }}"}
  launchables: {main: {launchable_type: exec, command: [sleep, '600'], env: {CONF: "${{ files.cache.conf }}"}}}
  services: [{name: cache, port: 6379}]
`)
	f.expect(0, "ds/cache", "apply --source infra --cause first -f "+file)
	f.waitReason(ds("cache"), status.Running, 1)
	f.waitService("cache", "127.0.0.2:6379 passing")
	f.expect(0, "audit", "freeze ds/cache --reason audit")
	f.expect(0, "moving", "silence rc/api --for 1h --reason moving")
	f.waitState(ds("cache"), status.Frozen)
}

func (f *fleet) read(path ...string) []byte {
	f.t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	f.must(err)
	return data
}

// setFields replaces the values of JSON fields wherever they are, and leaves the
// rest of the text as it is. A value may be a scalar or a flat list.
func setFields(data []byte, values map[string]string) []byte {
	for name, value := range values {
		field := regexp.MustCompile(`("` + name + `": ?)("[^"]*"|\[[^\]]*\]|\d+)`)
		data = field.ReplaceAll(data, []byte("${1}"+value))
	}
	return data
}

// anonymous takes out all that tells of the recording machine.
func anonymous(data []byte, tempDir string) []byte {
	const boot = `"00000000-0000-4000-8000-000000000001"`
	data = regexp.MustCompile(regexp.QuoteMeta(tempDir)+`/\d+`).ReplaceAll(data, []byte("/var/lib/dsfarm"))
	data = regexp.MustCompile(`("user": ?\{\s*"name": ?)"[^"]*"`).ReplaceAll(data, []byte(`${1}"pods"`))
	data = regexp.MustCompile(`("user": ?)"[^"]*"`).ReplaceAll(data, []byte(`${1}"operator"`))
	return setFields(data, map[string]string{
		"host": `"host.example"`, "place": `"0000000000000001"`, "addresses": `["192.0.2.1"]`, "kernel": `"6.0.0"`, "os": `"linux"`, "warnings": `["an example"]`,
		"machine_id": `"00000000000000000000000000000001"`, "boot_id": boot, "boot": boot,
		"pid": "4242", "start": "100", "uid": "1000", "gid": "1000", "groups": "[1000]",
	})
}
