package registry

import (
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// baselines holds the variant that every processor of an architecture can run.
var baselines = map[string]string{"amd64": "v1", "arm64": "v8"}

// choose returns an index's entry for Linux on arch. An entry that names no platform
// comes second, and one that may need a newer processor last.
func choose(entries []v1.Descriptor, arch string) (v1.Hash, error) {
	fits := func(p *v1.Platform) bool { return p != nil && p.OS == "linux" && p.Architecture == arch }
	for _, wanted := range []func(*v1.Platform) bool{
		func(p *v1.Platform) bool { return fits(p) && (p.Variant == "" || p.Variant == baselines[arch]) },
		func(p *v1.Platform) bool { return p == nil },
		fits,
	} {
		if i := slices.IndexFunc(entries, func(e v1.Descriptor) bool { return wanted(e.Platform) }); i >= 0 {
			return entries[i].Digest, nil
		}
	}
	var others []string
	for _, entry := range entries {
		// Docker lists its attestations as unknown/unknown.
		if entry.Platform.OS != "unknown" {
			others = append(others, entry.Platform.String())
		}
	}
	return v1.Hash{}, WrongPlatform(arch, others...)
}

// WrongPlatform is the error for an image that was built only for other platforms.
func WrongPlatform(arch string, others ...string) error {
	if len(others) == 0 {
		others = []string{"no platform"}
	}
	return fmt.Errorf("it is built for %.200s, and this node is linux/%s; build it for that too", words.Safe(words.Some(others)), arch)
}
