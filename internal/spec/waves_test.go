package spec

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWaveFields(t *testing.T) {
	spec := mustParse(t, least+"rollout: {by: meta.consul.io/rack, order: [07, no], bake: 1h30m, canary_selector: {tier: test}}")
	waves := spec.Waves
	if waves.By != "meta.consul.io/rack" || !slices.Equal(waves.Order, []string{"07", "no"}) || waves.Bake != 90*time.Minute || waves.CanarySelector.String() != "tier=test" {
		t.Errorf("the waves are %+v", waves)
	}
	if got := spec.Rollout.CanarySize().String(); got != "100%" {
		t.Errorf("with canary_selector alone, the canary is %s of its nodes", got)
	}
}

func TestBadWaveFields(t *testing.T) {
	wantErrors(t, map[string]string{
		least + "rollout: {order: [a]}":                                           "add by, such as by: az",
		least + "rollout: {by: [az, rack]}":                                       "the key of one label",
		least + "rollout: {by: az.}":                                              `"az." cannot be a label's key`,
		least + "rollout: {by: az=a}":                                             "rollout.by: a label's key or value holds only",
		least + "rollout: {by: az, order: 'a,b'}":                                 "a list of the label's values",
		least + "rollout: {by: az, order: [az=a]}":                                "write the value alone",
		least + "rollout: {by: az, order: [a, b, a]}":                             `"a" is listed twice`,
		least + "rollout: {by: az, order: [" + strings.Repeat("a, ", 100) + "a]}": "the limit is 100",
		least + "rollout: {by: az, bake: 30}":                                     "rollout.bake: cannot read the value; write a duration",
		least + "rollout: {canary_selector: 'a b'}":                               "rollout.canary_selector",
	})
}
