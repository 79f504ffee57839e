package secrets

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
)

// maxEditions is how many editions a store keeps. Those that are no longer in use
// are there to be masked.
const maxEditions = 16

// Edition names the values that a pod's secrets had at one time. It is random, so it
// says nothing of them.
type Edition string

type edition struct {
	Name   Edition `json:"name"`
	Values Values  `json:"values"`
}

// Store is the agent's own copy of one pod's values. It is safe for concurrent use.
type Store struct {
	path string

	mu sync.Mutex
	// editions has the newest last.
	editions []edition
	mask     Mask
	loaded   fs.FileInfo
}

// NewStore returns an empty store, whose file is at path.
func NewStore(path string) *Store { return &Store{path: path} }

// Load reads the store's file if it is new since the last time. If there is none,
// the store stays as it is.
func (s *Store) Load() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case os.SameFile(info, s.loaded) && info.ModTime().Equal(s.loaded.ModTime()):
		return nil
	}
	text, err := os.ReadFile(s.path)
	if err != nil {
		return err
	}
	s.loaded = info
	var editions []edition
	if json.Unmarshal(text, &editions) != nil {
		return fmt.Errorf("%s is damaged", s.path)
	}
	s.set(editions)
	return nil
}

func (s *Store) set(editions []edition) {
	var all []Values
	for _, e := range editions {
		all = append(all, e.Values)
	}
	s.editions, s.mask = editions, NewMask(all...)
}

// Keep stores values as the newest, and returns their edition, which is the same for as
// long as they are kept. To make room it drops the oldest that is not in use.
func (s *Store) Keep(values Values, inUse ...Edition) (Edition, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	added, editions := edition{Edition(rand.Text()), values}, slices.Clone(s.editions)
	same := slices.IndexFunc(editions, func(e edition) bool { return e.Values.Equal(values) })
	spare := slices.IndexFunc(editions, func(e edition) bool { return !slices.Contains(inUse, e.Name) })
	switch {
	case same >= 0 && same == len(editions)-1:
		return editions[same].Name, nil
	case same >= 0:
		added = editions[same]
		editions = slices.Delete(editions, same, same+1)
	case spare >= 0 && len(editions) >= maxEditions:
		editions = slices.Delete(editions, spare, spare+1)
	}
	editions = append(editions, added)
	text, err := json.Marshal(editions)
	if err == nil {
		err = atomicfile.Write(s.path, text)
	}
	if err != nil {
		return "", err
	}
	s.set(editions)
	return added.Name, nil
}

// Values returns an edition's values, which must not be changed, or nil if it is not kept.
func (s *Store) Values(name Edition) Values {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.editions, func(e edition) bool { return e.Name == name }); i >= 0 {
		return s.editions[i].Values
	}
	return nil
}

// Mask returns the mask for every value that is kept.
func (s *Store) Mask() Mask {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mask
}

// Delete forgets every value, and deletes the file.
func (s *Store) Delete() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.set(nil)
	return nil
}
