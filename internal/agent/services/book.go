package services

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// book lists, by id, every service of this root that Consul may have. Its file is
// how an agent knows, with no request, whether an earlier one left any behind.
type book struct {
	entries map[string]entry
	path    string
	// saved is the ids in the file, sorted.
	saved []string
}

// entry is what is known of one service. Only service is stored.
type entry struct {
	service consul.Service
	// present says that Consul is known to have the service.
	present bool
	// token is zero unless this process has registered service, and Consul still has it.
	token consul.TokenMark
	// renewed says that the check has been given its status in this round, and passing is that status.
	renewed, passing bool
}

// loadBook returns an empty book along with any error.
func loadBook(root string) (*book, error) {
	b := &book{entries: map[string]entry{}, path: filepath.Join(root, "services.json")}
	text, err := os.ReadFile(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return b, nil
	}
	var stored []consul.Service
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil {
		b.saved = []string{""} // So that save replaces it.
		return b, err
	}
	for _, s := range stored {
		b.entries[s.ID] = entry{service: s}
	}
	b.saved = b.ids()
	return b, nil
}

func (b *book) ids() []string { return slices.Sorted(maps.Keys(b.entries)) }

// save replaces the file if a service has come or gone.
func (b *book) save() error {
	ids := b.ids()
	if slices.Equal(ids, b.saved) {
		return nil
	}
	stored := []consul.Service{}
	for _, id := range ids {
		stored = append(stored, b.entries[id].service)
	}
	text, err := json.Marshal(stored)
	if err == nil {
		err = atomicfile.Write(b.path, text)
	}
	if err == nil {
		b.saved = ids
	}
	return err
}

func (b *book) add(wanted []instance) {
	for _, w := range wanted {
		if _, known := b.entries[w.service.ID]; !known {
			b.entries[w.service.ID] = entry{service: w.service}
		}
	}
}

// see starts a round, given the Consul agent's services. An entry that is not among them
// stays in the book, since the list leaves out what the token may not read.
func (b *book) see(listed []consul.Service, o owner) {
	was := maps.Clone(b.entries)
	for id, e := range was {
		b.entries[id] = entry{service: e.service}
	}
	for _, s := range listed {
		switch e, known := was[s.ID]; {
		case e.token != consul.TokenMark{}:
			b.entries[s.ID] = entry{service: e.service, present: true, token: e.token}
		case known || o.owns(s):
			b.entries[s.ID] = entry{service: s, present: true}
		}
	}
}

// step brings one service up to date: it is registered if need be, and then
// either removed or given its status.
type step struct {
	instance
	register, remove bool
}

// steps puts removals last, so that a service which changes its id is never absent.
func (b *book) steps(wanted []instance, spared []types.PodID, token consul.TokenMark) (all []step) {
	unwanted := maps.Clone(b.entries)
	for _, w := range wanted {
		e := b.entries[w.service.ID]
		delete(unwanted, w.service.ID)
		register := e.token != token || !reflect.DeepEqual(e.service, w.service)
		if register || !e.renewed || e.passing != w.passing {
			all = append(all, step{instance: w, register: register})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(unwanted)) {
		if e := unwanted[id]; !slices.Contains(spared, podOf(e.service)) {
			// Under a token that has been deleted, it would stay in the catalog.
			all = append(all, step{instance: instance{service: e.service}, register: e.present && e.token != token, remove: true})
		}
	}
	return all
}
