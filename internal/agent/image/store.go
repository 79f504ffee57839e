// Package image keeps container images on a node's disk.
//
// Each layer is downloaded once, and kept as the registry has it in layers/. Each image
// is unpacked once, into a folder of images/ that all its containers share. That costs
// more disk than stacking layers with overlayfs, but needs no mount and no privilege,
// so it works alike for root and for any other user. A layer is verified each time
// it is unpacked. An image appears by a rename once it is synced, so neither a kill nor a
// power cut leaves half of one.
//
// An unpacked image has no device node, set-id program or extended attribute, so no
// mount or copy of it gives a privilege to a user of the host. Under root, files have
// the image's owners and modes. Under another user they are all that user's, who may
// read and write them, as the root of a user namespace could anyway.
package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/dsfarm/dsfarm/internal/registry"
)

const (
	layersName = "layers"
	imagesName = "images"
	trashName  = "trash"
	// recordName and rootName are in an image's folder.
	recordName = "image.json"
	rootName   = "rootfs"
	// partialSuffix marks a layer or an image that is not yet whole.
	partialSuffix = ".partial"
)

// Digest names an image by its content: "sha256:" and 64 hex digits.
type Digest = registry.Digest

// Image is an unpacked image, with what its config says about running it.
type Image struct {
	// Digest is that of the manifest which the reference led to. For a multi-platform
	// image it is the index's, so it is the same on every node.
	Digest Digest `json:"-"`
	// Root is the folder with the image's files. Containers share it, so nothing may
	// write there. Only the agent's user can reach it.
	Root string `json:"-"`

	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Env        []string `json:"env,omitempty"`
	User       string   `json:"user,omitempty"`
	WorkingDir string   `json:"working_dir,omitempty"`
	StopSignal string   `json:"stop_signal,omitempty"`

	release func()
}

// Release lets Prune delete an image that Pull returned. Call it once the digest is
// recorded where Prune's keep function finds it, or is no longer wanted.
func (i Image) Release() {
	if i.release != nil {
		i.release()
	}
}

// record is what is stored beside an image's files.
type record struct {
	Image
	Layers []Digest `json:"layers"`
}

// Config is where a Store is, and its limits.
type Config struct {
	// Dir is made at the first pull, in a folder that must exist.
	Dir string
	// MaxBytes limits an image, both packed and unpacked.
	MaxBytes int64
	Registry registry.Client
}

// Store is a folder of images. It may be called for many pods at once, but only one
// Store at a time may use a folder.
type Store struct {
	cfg     Config
	holds   holds
	pruning sync.Mutex
}

// New returns a store. It touches neither the disk nor the network.
func New(cfg Config) *Store { return &Store{cfg: cfg} }

// ErrAbsent means that the store does not have an image.
var ErrAbsent = errors.New("the image is not on this node")

// Get returns an image that was pulled earlier, from the disk alone.
func (s *Store) Get(digest Digest) (Image, error) {
	r, err := s.read(digest)
	return r.Image, err
}

func (s *Store) read(digest Digest) (record, error) {
	if _, err := registry.ParseDigest(string(digest)); err != nil {
		return record{}, err
	}
	dir := s.imagePath(digest)
	r := record{Image: Image{Digest: digest, Root: filepath.Join(dir, rootName)}}
	text, err := os.ReadFile(filepath.Join(dir, recordName))
	if err == nil {
		_, err = os.Lstat(r.Root)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && json.Unmarshal(text, &r) != nil:
		return record{}, fmt.Errorf("%s: %w", digest, ErrAbsent)
	case err != nil:
		return record{}, err
	}
	return r, nil
}

func (s *Store) imagePath(d Digest) string { return filepath.Join(s.cfg.Dir, imagesName, d.Hex()) }
func (s *Store) layerPath(d Digest) string { return filepath.Join(s.cfg.Dir, layersName, d.Hex()) }
