package testrig

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Registry is a container registry in the test's own process, on loopback and plain HTTP.
type Registry struct {
	// Host starts the names of its images.
	Host string

	t testing.TB
	// pushHost is a second way in, which has no fault and is not recorded.
	pushHost string
	server   *httptest.Server

	mu       sync.Mutex
	fault    RegistryFault
	requests []string
}

// RegistryFault answers a request in place of the registry, to which it may pass it on.
type RegistryFault func(w http.ResponseWriter, r *http.Request, registry http.Handler)

// StartRegistry runs an empty registry until the test ends.
func StartRegistry(t testing.TB) *Registry {
	t.Helper()
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	push := httptest.NewServer(handler)
	t.Cleanup(push.Close)
	r := &Registry{t: t, pushHost: push.Listener.Addr().String()}
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, request.URL.Path)
		fault := r.fault
		r.mu.Unlock()
		if fault == nil {
			handler.ServeHTTP(w, request)
			return
		}
		fault(w, request, handler)
	}))
	t.Cleanup(r.Stop)
	r.Host = r.server.Listener.Addr().String()
	return r
}

// Stop takes the registry down for good.
func (r *Registry) Stop() {
	r.server.CloseClientConnections()
	r.server.Close()
}

// Set replaces the fault. Nil is none.
func (r *Registry) Set(fault RegistryFault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

// Requests returns the path of each request so far, but for pushes.
func (r *Registry) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Pushed is an image in a registry.
type Pushed struct {
	// Tagged is its full name with its tag, and Pinned is that with "@" and the Digest.
	Tagged, Pinned, Digest string
}

// Push stores an image under a name such as "app:v1".
func (r *Registry) Push(tagged string, image Image) Pushed {
	r.t.Helper()
	return r.push(tagged, image.build(r.t))
}

// PushIndex stores a multi-platform image.
func (r *Registry) PushIndex(tagged string, images ...Image) Pushed {
	r.t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image.build(r.t), Descriptor: v1.Descriptor{Platform: image.platform()}})
	}
	return r.push(tagged, index)
}

func (r *Registry) push(tagged string, content partial.WithRawManifest) Pushed {
	r.t.Helper()
	tag, err := name.NewTag(r.pushHost + "/" + tagged)
	check(r.t, err)
	check(r.t, remote.Push(tag, content))
	digest, err := partial.Digest(content)
	check(r.t, err)
	return pushed(r.Host+"/"+tagged, digest.String())
}

func pushed(tagged, digest string) Pushed {
	return Pushed{Tagged: tagged, Pinned: tagged + "@" + digest, Digest: digest}
}
