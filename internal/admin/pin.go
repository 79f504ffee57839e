package admin

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/edit"
)

// Pin returns the sets with a digest on every image. It asks for each name's digest
// once, so sets that share a tag get the same image.
func Pin(sets []*fleet.Set, resolve func(image string) (string, error)) ([]*fleet.Set, error) {
	digests := map[string]string{}
	change := edit.Pinned(func(image string) (_ string, err error) {
		if digests[image] == "" {
			digests[image], err = resolve(image)
		}
		return digests[image], err
	})
	pinned := make([]*fleet.Set, len(sets))
	for i, set := range sets {
		value, err := change(editable(set))
		if err == nil {
			pinned[i], err = specfile.Parse(value, set.Ref.ID)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w\nnothing was written", set.Ref, err)
		}
	}
	return pinned, nil
}
