// Package registry reads container images from registries, with the logins in Docker's
// config.json. It verifies all that it returns, and no error holds a credential.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// maxNesting is how many indexes may lead to an image.
const maxNesting = 4

// Client says how registries are reached. The zero value is ready for use.
type Client struct {
	// Insecure lists the hosts that may be reached by plain HTTP, as loopback always
	// may. Each is written as in a reference, with its port if it has one.
	Insecure Hosts
	// Stall is how long a registry may send nothing. The default is a minute.
	Stall time.Duration

	transport http.RoundTripper
}

// Source is one image in its registry. Its calls share a login, and may not overlap.
type Source struct {
	client Client
	ref    name.Reference
	puller *remote.Puller
}

// Source reads a reference such as registry.example/app:1.2. It asks no registry.
func (c Client) Source(reference string) (*Source, error) {
	ref, err := name.ParseReference(reference)
	if err == nil && c.Insecure.allow(ref.Context().RegistryStr()) {
		ref, err = name.ParseReference(reference, name.Insecure)
	}
	if err != nil {
		return nil, errors.New("the image's name is malformed; write one such as registry.example/app:1.2")
	}
	c.Stall = cmp.Or(c.Stall, time.Minute)
	return &Source{client: c, ref: ref}, nil
}

// Resolve returns the digest that a reference leads to now, which is the index's for a
// multi-platform image.
func (c Client) Resolve(ctx context.Context, reference string) (Digest, error) {
	source, err := c.Source(reference)
	if err != nil {
		return "", err
	}
	found, err := source.get(ctx, source.ref)
	if err != nil {
		return "", fmt.Errorf("%s: %w", reference, err)
	}
	return ParseDigest(found.Digest.String())
}

// Pinned returns the digest in the reference, if it has one.
func (s *Source) Pinned() (Digest, bool) {
	digest, err := ParseDigest(s.ref.Identifier())
	return digest, err == nil
}

// Manifest lists the parts of an image for one platform.
type Manifest struct {
	// Digest is what Resolve returns.
	Digest Digest
	Config Blob
	Layers []Blob
}

// Blob is a part of an image, as the registry stores it.
type Blob struct {
	Digest Digest
	Size   int64
}

// Manifest returns the image for Linux on an architecture, named as in GOARCH.
func (s *Source) Manifest(ctx context.Context, arch string) (Manifest, error) {
	top, err := s.get(ctx, s.ref)
	if err != nil {
		return Manifest{}, err
	}
	found := top
	for depth := 0; found.MediaType.IsIndex(); depth++ {
		index, err := v1.ParseIndexManifest(bytes.NewReader(found.Manifest))
		if err != nil || depth == maxNesting {
			return Manifest{}, fmt.Errorf("its index is malformed, or more than %d deep; push the image again", maxNesting)
		}
		child, err := choose(index.Manifests, arch)
		if err != nil {
			return Manifest{}, err
		}
		if found, err = s.get(ctx, s.ref.Context().Digest(child.String())); err != nil {
			return Manifest{}, err
		}
	}
	return parseManifest(top.Digest, found.Manifest)
}

func parseManifest(digest v1.Hash, text []byte) (Manifest, error) {
	parsed, err := v1.ParseManifest(bytes.NewReader(text))
	if err != nil || !parsed.Config.MediaType.IsConfig() {
		return Manifest{}, errors.New("it is not a container image in OCI's format or Docker's second; build and push it again")
	}
	var blobs []Blob
	for _, part := range append([]v1.Descriptor{parsed.Config}, parsed.Layers...) {
		digest, err := ParseDigest(part.Digest.String())
		if err != nil || part.Size < 0 {
			return Manifest{}, errors.New("its manifest lists a part with no SHA-256 digest or no size; build and push it again")
		}
		blobs = append(blobs, Blob{digest, part.Size})
	}
	own, err := ParseDigest(digest.String())
	return Manifest{Digest: own, Config: blobs[0], Layers: blobs[1:]}, err
}

func (s *Source) get(ctx context.Context, ref name.Reference) (*remote.Descriptor, error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	found, err := s.puller.Get(ctx, ref)
	if err != nil {
		return nil, s.explain(err, "the registry has no such image; check its name and its tag or digest")
	}
	return found, nil
}

func (s *Source) connect(ctx context.Context) error {
	if s.puller != nil {
		return nil
	}
	login, err := findLogin(ctx, s.ref.Context().RegistryStr(), s.client.Stall)
	if err != nil {
		return err
	}
	s.puller, err = remote.NewPuller(remote.WithAuth(login), remote.WithTransport(guard{s.client}), remote.WithUserAgent("dsfarm"))
	return err
}

var errAltered = errors.New("what the registry sent does not match its digest; push the image again")

// Download writes a blob, and no more than its size. If it fails, what it wrote is not to be used.
func (s *Source) Download(ctx context.Context, blob Blob, to io.Writer) error {
	const missing = "the registry no longer has it; push the image again"
	if err := s.connect(ctx); err != nil {
		return err
	}
	layer, err := s.puller.Layer(ctx, s.ref.Context().Digest(string(blob.Digest)))
	if err != nil {
		return s.explain(err, missing)
	}
	body, err := layer.Compressed()
	if err != nil {
		return s.explain(err, missing)
	}
	defer body.Close()
	// The library checks a digest only if it is read past the end, and has no type for that error.
	hash := sha256.New()
	n, err := io.Copy(io.MultiWriter(hash, to), io.LimitReader(body, blob.Size))
	switch {
	case err != nil && !strings.HasPrefix(err.Error(), "error verifying"):
		return s.explain(err, missing)
	case n != blob.Size || DigestOf(hash) != blob.Digest:
		return errAltered
	}
	return nil
}
