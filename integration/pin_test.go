package integration

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestPinStoresOneDigestInEveryDatacenter(t *testing.T) {
	t.Parallel()
	f, registry := newFederation(t), testrig.StartRegistry(t)
	plain := registry.PushIndex("app:1", testrig.Image{Arch: "amd64"}, testrig.Image{Arch: "arm64"})
	gpu := registry.Push("app:1-gpu", testrig.Image{})
	// The nodes get no container, so it converges with no runtime.
	spec := func(image, onGPUs string) string {
		return fmt.Sprintf(`node_selector: role=web
rollout: {min_ready: 100ms}
manifest:
  id: app # runs app:1
  launchables: {main: {launchable_type: oci, image: %s}}
overrides:
  - {when: gpu, manifest: {launchables: {main: {image: %s}}}}
  - {when: role=web, manifest: {launchables: {main: null}}}
`, image, onGPUs)
	}
	file := f.file(spec(plain.Tagged, gpu.Tagged))

	f.want(0, []string{"plan", "-f", file, "--id", "app"}, "has no digest")
	f.want(1, f.releasing(spec(plain.Tagged, gpu.Tagged+"s"), "--pin"), "ds/app", "app:1-gpus: the registry has no such image", "nothing was written")
	f.want(2, []string{"plan", "-f", file, "--insecure-registry", "registry.example"}, "needs --pin")

	var lookUps atomic.Int32
	registry.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/manifests/") {
			lookUps.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	output := f.want(0, []string{"apply", "-f", file, "--id", "app", "--pin", "--datacenters", "all"}, plain.Tagged+" is "+plain.Digest)
	if strings.Contains(output, "has no digest") || lookUps.Load() != 2 {
		t.Errorf("after %d look-ups of two tags, apply said:\n%s", lookUps.Load(), output)
	}
	for name, datacenter := range f.in {
		if stored, _ := datacenter.Get("daemon_sets/app"); stored != spec(plain.Pinned, gpu.Pinned) {
			t.Errorf("%s stores:\n%s", name, stored)
		}
	}
	if text, err := os.ReadFile(file); string(text) != spec(plain.Tagged, gpu.Tagged) {
		t.Errorf("the file is now (%v):\n%s", err, text)
	}

	planning := []string{"plan", "-f", file, "--id", "app", "--pin", "--exit-code"}
	f.want(0, planning)
	moved := registry.Push("app:1", testrig.Image{})
	f.want(6, planning, moved.Pinned)
}
