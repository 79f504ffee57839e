package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestNeeds(t *testing.T) {
	longest := strings.Repeat("x", maxTypeBytes)
	for text, want := range map[string][]types.Feature{
		"id: a": nil,
		"id: a\nlaunchables: {a: {launchable_type: hiost}, b: {" + execFields + "}, c: {launchable_type: hiost}}": {"exec", "hiost"},

		launchable("launchable_type: docker"):                              {nodeinfo.FeatureDocker},
		launchable("launchable_type: opencontainer, location: /a.tar.gz"):  {nodeinfo.FeatureOpenContainer},
		launchable("launchable_type: hoist, location: 'file:///a.tar.gz'"): {"hoist"},
		launchable("launchable_type: hoist, location: /a.tar.gz"):          {"hoist", "hoist/path"},
		launchable("launchable_type: hoist, version: {id: v}"):             {"hoist", "hoist/version"},
		launchable(execFields + "version: {id: v}, location: /ignored"):    {"exec"},
		launchable("launchable_type: " + longest):                          {types.Feature(longest)},
		launchable("launchable_type: x" + longest):                         {"type/invalid"},
		launchable(`launchable_type: "a\e[2Jb"`):                           {"type/invalid"},
		launchable("launchable_type: hoist/version"):                       {"type/invalid"},
	} {
		if diff := cmp.Diff(want, mustParse(t, text).Needs); diff != "" {
			t.Errorf("%q (-want +got)\n%s", text, diff)
		}
	}
}

func TestNeedsStayOutOfJSON(t *testing.T) {
	text, err := json.Marshal(mustParse(t, full).Manifest)
	if err != nil || strings.Contains(string(text), "Needs") {
		t.Errorf("got %s, %v", text, err)
	}
}
