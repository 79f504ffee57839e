package registry

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

const secret = "s3cret"

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v, want %q and no secret", err, want)
	}
}

// leadingTo is a network in which every address leads to one of the test's own servers.
func leadingTo(address string) *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}

func TestPlainHTTPNeedsLoopbackOrTheFlag(t *testing.T) {
	t.Parallel()
	r := testrig.StartRegistry(t)
	pushed := r.Push("app:v1", testrig.Image{})
	client := Client{transport: leadingTo(r.Host)}
	if err := client.Insecure.Set("other.example, Old.example:5000"); err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"10.1.2.3:5000", "192.168.0.9", "registry.example", "old.example:5001", "old.example", "a.localhost:5000"} {
		_, err := client.Resolve(t.Context(), host+"/app:v1")
		wantError(t, err, host+" would be reached by plain HTTP")
	}
	if requests := r.Requests(); len(requests) > 0 {
		t.Errorf("these went by plain HTTP: %v", requests)
	}
	for _, host := range []string{"old.example:5000", "localhost:5000", "127.0.0.2:5000", "[::1]:5000"} {
		if digest, err := client.Resolve(t.Context(), host+"/app:v1"); string(digest) != pushed.Digest {
			t.Errorf("%s gave %q, %v", host, digest, err)
		}
	}
	for _, bad := range []string{"", "http://old.example", "old.example/team", "me:" + secret + "@old.example", ":5000"} {
		wantError(t, client.Insecure.Set(bad), "write the registry as")
	}
}

func TestAPrivateAddressIsReachedOverTLS(t *testing.T) {
	t.Parallel()
	r := testrig.StartRegistry(t)
	pushed := r.Push("app:v1", testrig.Image{})
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Host}))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	defer front.Close()
	network := leadingTo(front.Listener.Addr().String())
	network.TLSClientConfig = &tls.Config{RootCAs: front.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	_, err := Client{transport: network}.Resolve(t.Context(), "10.1.2.3/app:v1")
	wantError(t, err, "certificate is not valid")

	named := network.Clone()
	named.TLSClientConfig.ServerName = "127.0.0.1"
	if digest, err := (Client{transport: named}).Resolve(t.Context(), "10.1.2.3/app:v1"); string(digest) != pushed.Digest {
		t.Errorf("got %q, %v", digest, err)
	}
}

// fetch reads all of an image.
func fetch(ctx context.Context, client Client, reference string) error {
	source, err := client.Source(reference)
	if err != nil {
		return err
	}
	manifest, err := source.Manifest(ctx, "amd64")
	if err != nil {
		return err
	}
	return source.Download(ctx, manifest.Config, io.Discard)
}

func TestAFaultyRegistryGivesAClearError(t *testing.T) {
	t.Parallel()
	answer := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
	}
	redirect := func(to string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to, http.StatusTemporaryRedirect) }
	}
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	begin := func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, "{")
		w.(http.Flusher).Flush()
	}
	for name, c := range map[string]struct {
		path   string
		answer http.HandlerFunc
		want   string
	}{
		"no tag":              {"/manifests/", answer(404, secret), "has no such image"},
		"no blob":             {"/blobs/", answer(404, secret), "no longer has it"},
		"a refusal":           {"/manifests/", answer(403, `{"errors": [{"code": "DENIED", "message": "`+secret+`"}]}`), "refused access with 403"},
		"another status":      {"/v2/", answer(418, secret), "answered 418"},
		"an altered manifest": {"/manifests/", answer(200, "{}"), "does not match its digest"},
		"a short blob":        {"/blobs/", answer(200, "{}"), "does not match its digest"},
		"a long blob":         {"/blobs/", answer(200, strings.Repeat(" ", 1<<20)), "does not match its digest"},
		"a huge manifest":     {"/manifests/", answer(200, strings.Repeat(" ", 5<<20)), "over the limit of 4 MiB"},
		"a redirect to HTTP":  {"/blobs/", redirect("http://store.example/b?key=" + secret), "store.example would be reached by plain HTTP"},
		"endless redirects":   {"/blobs/", redirect("?key=" + secret), "more than 10 times"},
		"a bad redirect":      {"/blobs/", redirect("http://[/?key=" + secret), "Location header"},
		"a hang at first":     {"/v2/", hang, "nothing arrived"},
		"a hang in a blob":    {"/blobs/", func(w http.ResponseWriter, r *http.Request) { begin(w); hang(w, r) }, "nothing arrived"},
		"a cut in a blob":     {"/blobs/", func(w http.ResponseWriter, _ *http.Request) { begin(w); panic(http.ErrAbortHandler) }, "broke off"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := testrig.StartRegistry(t)
			pushed := r.Push("app:v1", testrig.Image{})
			r.Set(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
				if strings.Contains(request.URL.Path, c.path) {
					next = c.answer
				}
				next.ServeHTTP(w, request)
			})
			client := Client{transport: leadingTo(r.Host)}
			if strings.Contains(name, "hang") {
				client.Stall = time.Second
			}
			wantError(t, fetch(t.Context(), client, pushed.Pinned), c.want)
		})
	}
}

func TestARegistryThatIsDownSaysSo(t *testing.T) {
	t.Parallel()
	refusing := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	}}
	for _, host := range []string{"registry.example", "10.1.2.3", "127.0.0.1:5000"} {
		wantError(t, fetch(t.Context(), Client{transport: refusing}, host+"/app"), "connection refused")
	}
}

func TestALoginIsTradedForAToken(t *testing.T) {
	r, dir := testrig.StartRegistry(t), t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir)
	pushed := r.Push("app:v1", testrig.Image{})
	var garbled atomic.Bool
	r.Set(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		switch login := request.Header.Get("Authorization"); {
		case request.URL.Path == "/token" && garbled.Load():
			fmt.Fprintf(w, `{"tokn": %q}`, secret)
		case request.URL.Path == "/token" && login == "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+secret)):
			fmt.Fprint(w, `{"token": "ticket"}`)
		case login == "Bearer ticket":
			next.ServeHTTP(w, request)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token"`, r.Host))
			_, password, _ := request.BasicAuth()
			http.Error(w, password+" is wrong", http.StatusUnauthorized)
		}
	})
	with := func(name, content string) error {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
		return fetch(t.Context(), Client{}, pushed.Tagged)
	}
	wantError(t, with("config.json", string(testrig.DockerConfig(r.Host, "me", secret+"!"))), "refused access with 401")
	wantError(t, with("config.json", `{"auths": {"a": {"auth": "`+secret+`"}}}`), "is malformed")
	if err := with("config.json", string(testrig.DockerConfig("https://"+r.Host, "me", secret))); err != nil {
		t.Error(err)
	}
	wantError(t, with("config.json", `{"credsStore": "own"}`), "credential helper")
	wantError(t, with("docker-credential-own", "#!/bin/sh\necho "+secret+"; exit 1"), "credential helper")
	if err := with("docker-credential-own", `#!/bin/sh`+"\n"+`echo '{"Username": "me", "Secret": "`+secret+`"}'`); err != nil {
		t.Error(err)
	}
	garbled.Store(true)
	wantError(t, fetch(t.Context(), Client{}, pushed.Tagged), "no token")
}

func TestTheChoiceOfAPlatform(t *testing.T) {
	for _, c := range []struct{ arch, offered, want string }{
		{"amd64", "windows/amd64 linux/amd64/v3 linux/amd64", "linux/amd64"},
		{"arm64", "linux/amd64 linux/arm/v7 linux/arm64/v9 linux/arm64/v8", "linux/arm64/v8"},
		{"amd64", "linux/arm64 linux/amd64/v2", "linux/amd64/v2"},
		{"arm64", "linux/amd64 any", "any"},
		{"arm64", "linux/amd64 unknown/unknown", "it is built for linux/amd64, and this node is linux/arm64; build it for that too"},
	} {
		var entries []v1.Descriptor
		for offered := range strings.FieldsSeq(c.offered) {
			entry := v1.Descriptor{Digest: v1.Hash{Hex: offered}}
			if offered != "any" {
				entry.Platform, _ = v1.ParsePlatform(offered)
			}
			entries = append(entries, entry)
		}
		if got, err := choose(entries, c.arch); got.Hex != c.want && fmt.Sprint(err) != c.want {
			t.Errorf("%s among %s: got %q, %v", c.arch, c.offered, got.Hex, err)
		}
	}
}
