package consul

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
)

// tokenFileMaxAge is how long a rotated token file can go unnoticed.
const tokenFileMaxAge = time.Second

// authTransport adds the credentials to every request, and follows a token
// file as it is rotated.
type authTransport struct {
	next  http.RoundTripper
	basic *api.HttpBasicAuth
	file  string

	mu     sync.Mutex
	token  string
	readAt time.Time
}

func newAuthTransport(settings *api.Config) *authTransport {
	return &authTransport{
		next:  settings.HttpClient.Transport,
		basic: settings.HttpAuth,
		file:  settings.TokenFile,
		token: settings.Token,
	}
}

func (t *authTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token := t.currentToken()
	if token == "" && t.basic == nil {
		return t.next.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	if token != "" {
		request.Header.Set("X-Consul-Token", token)
	}
	if t.basic != nil {
		request.SetBasicAuth(t.basic.Username, t.basic.Password)
	}
	return t.next.RoundTrip(request)
}

// CloseIdleConnections lets http.Client reach the real transport.
func (t *authTransport) CloseIdleConnections() {
	if closer, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}

func (t *authTransport) currentToken() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file == "" || time.Since(t.readAt) < tokenFileMaxAge {
		return t.token
	}
	t.readAt = time.Now()
	// A file that is missing or empty is taken to be mid-rotation.
	if data, err := os.ReadFile(t.file); err == nil {
		if token := strings.TrimSpace(string(data)); token != "" {
			t.token = token
		}
	}
	return t.token
}
