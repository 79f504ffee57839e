package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/registry"
)

const (
	maxConfigBytes = 4 << 20
	maxLayers      = 256
)

// Pull returns the image that a reference names, for this host's platform. It asks the
// registry unless the reference has a digest that the store holds. Prune spares the
// image until its Release is called.
func (s *Store) Pull(ctx context.Context, reference string) (Image, error) {
	source, err := s.cfg.Registry.Source(reference)
	if err != nil {
		return Image{}, err
	}
	image, err := s.pull(ctx, source)
	switch {
	case isDiskFull(err):
		return Image{}, fmt.Errorf("%s: the disk is full; make room in %s", reference, s.cfg.Dir)
	case err != nil:
		return Image{}, fmt.Errorf("%s: %w", reference, err)
	}
	return image, nil
}

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func (s *Store) pull(ctx context.Context, source *registry.Source) (Image, error) {
	if digest, ok := source.Pinned(); ok {
		if image, err := s.acquire(ctx, digest, func() error { return ErrAbsent }); !errors.Is(err, ErrAbsent) {
			return image, err
		}
	}
	manifest, err := source.Manifest(ctx, runtime.GOARCH)
	if err != nil {
		return Image{}, err
	}
	image, err := s.acquire(ctx, manifest.Digest, func() error { return s.install(ctx, source, manifest) })
	// After other failures the layers stay for the next try. Here the host needs the room.
	if isDiskFull(err) {
		s.dropLayers(manifest.Layers)
	}
	return image, err
}

// acquire holds an image and returns it. If the store lacks it, ifAbsent is called first.
func (s *Store) acquire(ctx context.Context, digest Digest, ifAbsent func() error) (Image, error) {
	held, release := s.holds.take(s.imagePath(digest))
	var image Image
	err := held.alone(ctx, func() (err error) {
		if image, err = s.Get(digest); errors.Is(err, ErrAbsent) {
			if err = ifAbsent(); err == nil {
				image, err = s.Get(digest)
			}
		}
		return err
	})
	if err != nil {
		release()
		return Image{}, err
	}
	image.release = release
	return image, nil
}

func (s *Store) install(ctx context.Context, source *registry.Source, manifest registry.Manifest) error {
	if err := checkLimits(manifest, s.cfg.MaxBytes); err != nil {
		return err
	}
	var config bytes.Buffer
	if err := source.Download(ctx, manifest.Config, &config); err != nil {
		return fmt.Errorf("its config: %w", err)
	}
	image, err := parseConfig(&config, runtime.GOARCH)
	if err != nil {
		return err
	}
	for _, name := range []string{".", layersName, imagesName, trashName} {
		if err := folder.MakeOwn(filepath.Join(s.cfg.Dir, name), 0o700); err != nil {
			return err
		}
	}
	r := record{Image: image}
	for _, layer := range manifest.Layers {
		held, release := s.holds.take(s.layerPath(layer.Digest))
		defer release()
		if err := held.alone(ctx, func() error { return s.fetchLayer(ctx, source, layer) }); err != nil {
			return inLayer(layer.Digest, err)
		}
		r.Layers = append(r.Layers, layer.Digest)
	}
	return s.assemble(ctx, r, s.imagePath(manifest.Digest))
}

func inLayer(digest Digest, err error) error { return fmt.Errorf("layer %.12s: %w", digest.Hex(), err) }

func checkLimits(manifest registry.Manifest, limit int64) error {
	if manifest.Config.Size > maxConfigBytes {
		return fmt.Errorf("its config is over the limit of %d MiB", maxConfigBytes>>20)
	}
	if len(manifest.Layers) > maxLayers {
		return fmt.Errorf("it has more than %d layers; merge some", maxLayers)
	}
	packed := budget{limit: limit}
	for _, layer := range manifest.Layers {
		if err := packed.charge(layer.Size); err != nil {
			return err
		}
	}
	return nil
}

func parseConfig(text io.Reader, arch string) (Image, error) {
	file, err := v1.ParseConfigFile(text)
	if err != nil {
		return Image{}, errors.New("its config is malformed; build and push it again")
	}
	if file.OS != "" && file.OS != "linux" || file.Architecture != "" && file.Architecture != arch {
		return Image{}, registry.WrongPlatform(arch, file.OS+"/"+file.Architecture)
	}
	c := file.Config
	return Image{Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env, User: c.User, WorkingDir: c.WorkingDir, StopSignal: c.StopSignal}, nil
}

// fetchLayer downloads a layer, unless the disk has it undamaged.
func (s *Store) fetchLayer(ctx context.Context, source *registry.Source, layer registry.Blob) error {
	path := s.layerPath(layer.Digest)
	if hasDigest(path, layer.Digest) {
		return nil
	}
	f, err := os.OpenFile(path+partialSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }() // Prune tries again.
	if err := errors.Join(source.Download(ctx, layer, f), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func hasDigest(path string, digest Digest) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return err == nil && registry.DigestOf(hash) == digest
}

// assemble makes an image's folder from layers that are on the disk.
func (s *Store) assemble(ctx context.Context, r record, dir string) error {
	partial := dir + partialSuffix
	root := filepath.Join(partial, rootName)
	defer func() { _ = folder.Remove(partial) }() // Prune tries again.
	if err := errors.Join(folder.Remove(partial), folder.MakeOwn(partial, 0o700), folder.MakeOwn(root, 0o755)); err != nil {
		return err
	}
	u := unpacker{root: root, asRoot: os.Geteuid() == 0, files: budget{limit: s.cfg.MaxBytes}}
	for _, layer := range r.Layers {
		if err := u.unpack(ctx, s.layerPath(layer)); err != nil {
			return inLayer(layer, err)
		}
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := errors.Join(atomicfile.Write(filepath.Join(partial, recordName), text), syncTree(ctx, partial)); err != nil {
		return err
	}
	// Anything that is here has lost its record or its files.
	if err := folder.IgnoreAbsent(s.discard(dir)); err != nil {
		return err
	}
	if err := os.Rename(partial, dir); err != nil {
		return err
	}
	return syncPath(filepath.Dir(dir))
}
