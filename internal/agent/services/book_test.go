package services

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestSteps(t *testing.T) {
	service := func(id string, tags ...string) consul.Service {
		return consul.Service{ID: id, Name: "edge", Tags: tags, Meta: map[string]string{consul.PodServiceMeta: "proxy"}}
	}
	ours, token := service("dsfarm:web1:proxy:edge:80"), consul.TokenMark{1}
	same := []instance{{ours, true}}
	for name, c := range map[string]struct {
		empty bool
		// listed, unless nil, starts a round.
		listed  []consul.Service
		wanted  []instance
		spared  []types.PodID
		rotated bool
		want    []string
	}{
		"nothing new":                {wanted: same},
		"a round":                    {listed: []consul.Service{ours}, wanted: same, want: []string{"passing"}},
		"a round that misses it":     {listed: []consul.Service{}, wanted: same, want: []string{"register", "passing"}},
		"a failed check":             {wanted: []instance{{ours, false}}, want: []string{"critical"}},
		"a new tag":                  {wanted: []instance{{service(ours.ID, "v2"), true}}, want: []string{"register", "passing"}},
		"a new id":                   {wanted: []instance{{service("dsfarm:a"), true}}, want: []string{"register", "passing", "remove"}},
		"a new token":                {wanted: same, rotated: true, want: []string{"register", "passing"}},
		"a stop":                     {want: []string{"remove"}},
		"a stop with a new token":    {rotated: true, want: []string{"register", "remove"}},
		"a stop of what is unlisted": {listed: []consul.Service{}, want: []string{"remove"}},
		"a pod that lost its state":  {spared: []types.PodID{"proxy"}},
		"an earlier root's":          {empty: true, listed: []consul.Service{ours}, want: []string{"register", "remove"}},
		"those of others": {empty: true, listed: []consul.Service{
			service("dsfarm:web10:proxy:edge:80"), service("dsfarm:web1@0a1b2c3d:proxy:edge:80"), {ID: ours.ID},
		}},
	} {
		b := &book{entries: map[string]entry{}}
		if !c.empty {
			b.entries[ours.ID] = entry{service: ours, present: true, token: token, renewed: true, passing: true}
		}
		if c.listed != nil {
			b.see(c.listed, newOwner("", "web1"))
		}
		b.add(c.wanted)
		var got []string
		for _, s := range b.steps(c.wanted, c.spared, map[bool]consul.TokenMark{false: token, true: {2}}[c.rotated]) {
			if s.register {
				got = append(got, "register")
			}
			got = append(got, map[[2]bool]string{{false, true}: "passing", {false, false}: "critical", {true, false}: "remove"}[[2]bool{s.remove, s.passing}])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s gives %q, not %q", name, got, c.want)
		}
	}
}

func TestADamagedBookIsReplaced(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "services.json"), []byte("[{"), 0o600); err != nil {
		t.Fatal(err)
	}
	b, damage := loadBook(root)
	saving := b.save()
	if _, again := loadBook(root); damage == nil || saving != nil || again != nil {
		t.Errorf("loading gives %v, saving %v, and loading again %v", damage, saving, again)
	}
}
