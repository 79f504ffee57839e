package artifact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/cause"
)

const maxRedirects = 10

// Without DisableCompression, a server that labels the archive as gzip-encoded
// would have it unzipped before its checksum is taken.
var client = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, DisableKeepAlives: true},
	CheckRedirect: checkRedirect,
}

// checkRedirect lets the next server learn only what the redirect itself says.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	next.Header.Del("Referer")
	return nil
}

// download writes the artifact to a file, and verifies it.
func download(ctx context.Context, src Source, u *url.URL, to io.Writer) error {
	hash := sha256.New()
	if err := fetch(ctx, src, u, io.MultiWriter(to, hash)); err != nil {
		return cause.Of(err)
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); src.SHA256 != "" && sum != src.SHA256 {
		return fmt.Errorf("its sha256 is %s and the manifest says %s; correct one of them", sum, src.SHA256)
	}
	return nil
}

func fetch(ctx context.Context, src Source, u *url.URL, to io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := cmp.Or(src.Stall, time.Minute)
	stall := time.AfterFunc(patience, func() { cancel(fmt.Errorf("nothing arrived for %s", patience)) })
	defer stall.Stop()

	body, size, err := open(ctx, u)
	if err == nil {
		defer body.Close()
		if size > src.MaxBytes {
			return tooLarge(src.MaxBytes)
		}
		_, err = io.Copy(to, &meter{ctx: ctx, from: body, limit: src.MaxBytes, progress: func() { stall.Reset(patience) }})
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func open(ctx context.Context, u *url.URL) (body io.ReadCloser, size int64, err error) {
	switch {
	case u.Scheme == "http" || u.Scheme == "https":
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
		if err != nil {
			return nil, 0, err
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, 0, err
		}
		if code := response.StatusCode; code != http.StatusOK {
			return nil, 0, errors.Join(fmt.Errorf("the server answered %d %s", code, http.StatusText(code)), response.Body.Close())
		}
		return response.Body, response.ContentLength, nil
	case u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && u.Path != "":
		// Opening a named pipe would otherwise wait for a writer.
		f, err := os.OpenFile(u.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, 0, err
		}
		info, err := f.Stat()
		if err != nil || !info.Mode().IsRegular() {
			return nil, 0, errors.Join(errors.New("it is not a regular file"), f.Close())
		}
		return f, info.Size(), nil
	}
	return nil, 0, errors.New("this kind of location is not supported; start it with https://, http:// or file:///")
}

// ErrTooLarge marks an archive that is over its limit, packed or unpacked.
var ErrTooLarge = errors.New("the artifact is over the size limit")

func tooLarge(limit int64) error {
	return fmt.Errorf("%w of %d bytes; shrink it, or raise the agent's limit", ErrTooLarge, limit)
}

// meter is a reader that fails past its limit, and when ctx ends.
type meter struct {
	ctx         context.Context
	from        io.Reader
	read, limit int64
	progress    func()
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(p)
	m.read += int64(n)
	if m.read > m.limit {
		return 0, tooLarge(m.limit)
	}
	if m.progress != nil {
		m.progress()
	}
	return n, err
}
