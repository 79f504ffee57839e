package image

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/registry"
)

// Prune deletes the images that keep does not list, the layers that only they had, and
// what killed pulls left. It spares whatever is being pulled or has not been released.
//
// keep is a function because a list could be out of date: it is called while no image
// can be released. It may not call Pull or Release. If it fails, nothing is deleted.
func (s *Store) Prune(keep func() ([]Digest, error)) error {
	s.pruning.Lock()
	defer s.pruning.Unlock()
	if _, err := os.Lstat(s.cfg.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err := s.holds.frozen(func(held map[string]*hold) error {
		digests, err := keep()
		if err != nil {
			return err
		}
		for path := range held {
			if digest, isImage := s.imageAt(path); isImage {
				digests = append(digests, digest)
			}
		}
		wanted, err := s.pathsOf(digests)
		if err != nil {
			return err
		}
		spared := func(path string) bool { return wanted[path] || held[strings.TrimSuffix(path, partialSuffix)] != nil }
		return errors.Join(s.discardOthers(imagesName, spared), s.discardOthers(layersName, spared))
	})
	// This is the slow part, and no pull waits for it.
	if emptyErr := folder.RemoveOthers(filepath.Join(s.cfg.Dir, trashName), func(fs.DirEntry) bool { return false }); !errors.Is(emptyErr, fs.ErrNotExist) {
		err = errors.Join(err, emptyErr)
	}
	return err
}

// dropLayers deletes the layers that no pull is using. An unpacked image needs none.
func (s *Store) dropLayers(layers []registry.Blob) {
	_ = s.holds.frozen(func(held map[string]*hold) error {
		for _, layer := range layers {
			if path := s.layerPath(layer.Digest); held[path] == nil {
				_ = os.Remove(path) // Prune tries again.
			}
		}
		return nil
	})
}

func (s *Store) imageAt(path string) (digest Digest, isImage bool) {
	digest = Digest("sha256:" + filepath.Base(path))
	return digest, path == s.imagePath(digest)
}

// pathsOf returns the paths of some images and of their layers.
func (s *Store) pathsOf(digests []Digest) (map[string]bool, error) {
	paths := map[string]bool{}
	for _, digest := range digests {
		r, err := s.read(digest)
		if err != nil && !errors.Is(err, ErrAbsent) {
			return nil, err
		}
		paths[s.imagePath(digest)] = true
		for _, layer := range r.Layers {
			paths[s.layerPath(layer)] = true
		}
	}
	return paths, nil
}

// discardOthers moves entries to the trash, so that a kill never leaves half an image in its place.
func (s *Store) discardOthers(name string, spared func(path string) bool) error {
	entries, err := os.ReadDir(filepath.Join(s.cfg.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		switch path := filepath.Join(s.cfg.Dir, name, entry.Name()); {
		case spared(path):
		case entry.IsDir():
			err = errors.Join(err, s.discard(path))
		default:
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (s *Store) discard(path string) error {
	return os.Rename(path, filepath.Join(s.cfg.Dir, trashName, rand.Text()))
}
