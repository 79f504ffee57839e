package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/dsfarm/dsfarm/internal/base/cause"
	"github.com/dsfarm/dsfarm/internal/base/words"
)

// explain words one of the library's errors, with missing as the text for a 404. It
// passes on no URL and no answer's body, since either may hold a credential.
//
// Where the library has tried both HTTPS and HTTP, err holds both failures. The cases
// that say most come first.
func (s *Source) explain(err error, missing string) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return errors.New("the registry's certificate is from an unknown authority; add that to the system's, or name its file in SSL_CERT_FILE")
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the registry's certificate is not valid: %s", words.Safe(bad.Err.Error()))
	}
	if limit, ok := errors.AsType[overLimit](err); ok {
		return limit
	}
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return explainStatus(answer.StatusCode, missing)
	}
	if errors.Is(err, http.ErrSchemeMismatch) && !s.client.Insecure.allow(s.ref.Context().RegistryStr()) {
		return plainHTTP(s.ref.Context().RegistryStr())
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the registry broke off its answer")
	}
	if strings.Contains(err.Error(), "does not match requested digest") {
		return errAltered
	}
	if inner := cause.Of(err); inner != err { //nolint:errorlint // Asks whether anything was stripped.
		return inner
	}
	// What follows a colon may be the registry's own text.
	summary, _, _ := strings.Cut(err.Error(), ":")
	return fmt.Errorf("the registry's answer is not understood: %.100s", words.Safe(summary))
}

func explainStatus(code int, missing string) error {
	switch code {
	case http.StatusNotFound:
		return errors.New(missing)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("the registry refused access with %d %s; check the image's name, and the login in Docker's config.json", code, http.StatusText(code))
	default:
		return fmt.Errorf("the registry answered %d %s", code, http.StatusText(code))
	}
}
