package cli

import (
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/registry"
)

// pinFlags are the flags that have apply and plan turn images' tags into digests.
type pinFlags struct {
	pin        bool
	registries registry.Client
}

func (f *pinFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.pin, "pin", false, "add to each image that has no digest the one that its registry gives now; the files stay as they are")
	cmd.Flags().Var(&f.registries.Insecure, "insecure-registry", "with --pin: a registry that may be reached by plain HTTP; may be repeated")
}

func (f *pinFlags) check() error {
	if !f.pin && len(f.registries.Insecure) > 0 {
		return usagef("--insecure-registry needs --pin")
	}
	return nil
}

func (f *pinFlags) pinned(cmd *cobra.Command, sets []*fleet.Set) ([]*fleet.Set, error) {
	if !f.pin {
		return sets, nil
	}
	return admin.Pin(sets, func(image string) (string, error) {
		digest, err := f.registries.Resolve(cmd.Context(), image)
		if err == nil {
			notes(cmd).Printf("%s is %s\n", image, digest)
		}
		return string(digest), err
	})
}
