package registry

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"time"
)

const (
	maxRedirects     = 10
	maxManifestBytes = 4 << 20
)

// direct keeps no connection, so that nothing stays in memory between pulls.
var direct = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, DisableKeepAlives: true}

// overLimit is the guard's reason for ending a request that it had let through.
type overLimit string

func (r overLimit) Error() string { return string(r) }

// guard sees every request, those for tokens and redirects included. It adds the limits
// that the library lacks, which would also use plain HTTP for any private address.
type guard struct{ Client }

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if host := request.URL.Host; request.URL.Scheme != "https" && !g.Insecure.allow(host) {
		return nil, plainHTTP(host)
	}
	first := request
	for redirects := 0; first.Response != nil; redirects++ {
		if redirects == maxRedirects {
			return nil, overLimit(fmt.Sprintf("the registry redirects more than %d times", maxRedirects))
		}
		first = first.Response.Request
	}

	ctx, cancel := context.WithCancelCause(request.Context())
	body := &watchedBody{ctx: ctx, cancel: cancel, patience: g.Stall}
	body.isManifest = path.Base(path.Dir(first.URL.Path)) == "manifests"
	body.stall = time.AfterFunc(g.Stall, func() { cancel(overLimit(fmt.Sprintf("nothing arrived from the registry for %s", g.Stall))) })
	response, err := cmp.Or[http.RoundTripper](g.transport, direct).RoundTrip(request.WithContext(ctx))
	body.stall.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body.from, response.Body = response.Body, body
	return response, nil
}

func plainHTTP(host string) error {
	return fmt.Errorf("%.100s would be reached by plain HTTP; give it TLS, or allow that with --insecure-registry", host)
}

// watchedBody fails when a read waits too long, or a manifest is too large.
type watchedBody struct {
	from       io.ReadCloser
	ctx        context.Context
	cancel     context.CancelCauseFunc
	stall      *time.Timer
	patience   time.Duration
	isManifest bool
	read       int64
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.stall.Reset(b.patience)
	n, err := b.from.Read(p)
	b.stall.Stop()
	b.read += int64(n)
	switch {
	case b.isManifest && b.read > maxManifestBytes:
		return 0, overLimit(fmt.Sprintf("its manifest is over the limit of %d MiB", maxManifestBytes>>20))
	case err != nil:
		return n, cmp.Or(context.Cause(b.ctx), err)
	}
	return n, nil
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.from.Close()
}
