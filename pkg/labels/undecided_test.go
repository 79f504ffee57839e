package labels_test

import (
	"testing"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

func TestAnAnswerHangsOnAnUnknownKeyOnlyIfTheOthersLeaveItOpen(t *testing.T) {
	parse := func(text string) labels.Selector {
		selector, err := labels.ParseSelector(text)
		if err != nil {
			t.Fatal(err)
		}
		return selector
	}
	either := func(a, b string) labels.Selector { return labels.Any(parse(a), parse(b)) }
	for want, selectors := range map[string][]labels.Selector{
		"": {{}, parse("role=web"), parse("role=db,gpu"), either("gpu", "role=web"), either("gpu=a,role=db", "gpu=b,az"), labels.Any()},
		"gpu": {
			parse("gpu"), parse("!gpu"), parse("gpu!=a"), parse("role=web,gpu>1"), either("role=db", "gpu"),
			labels.All(parse("gpu"), either("role=web", "az")),
		},
	} {
		for _, selector := range selectors {
			if got := selector.Undecided(labels.Set{"role": "web"}, func(key string) bool { return key == "gpu" }); got != want {
				t.Errorf("%q hangs on %q, want %q", selector, got, want)
			}
		}
	}
}
