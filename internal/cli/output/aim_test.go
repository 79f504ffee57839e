package output

import (
	"strings"
	"testing"
)

func TestOnlySuggestedCommandsAreAimedAndOnlyOnce(t *testing.T) {
	p := (&Printer{}).Aimed([]string{"'--ca-file=$1'", "--prefix=x"}).For("b")
	const aimed = "dsfarm --datacenter=b '--ca-file=$1' --prefix=x"
	for text, want := range map[string]string{
		"run: dsfarm approve ds/a":              "run: " + aimed + " approve ds/a",
		"'dsfarm describe' or 'dsfarm doctor'":  "'" + aimed + " describe' or '" + aimed + " doctor'",
		"dsfarm --prefix=x rollout resume ds/a": aimed + " rollout resume ds/a",
		"dsfarm logs ds/a --node=web1":          aimed + " logs ds/a --node=web1",
		"Start one: dsfarm farm\n":              "Start one: " + aimed + " farm\n",
	} {
		if got := p.Aim(text); got != want || p.Aim(got) != want {
			t.Errorf("%q becomes %q, and then %q", text, got, p.Aim(got))
		}
	}
	for _, text := range []string{
		"no dsfarm agent runs it", "a live dsfarm farm, such as", "dsfarm logs --tail 50 app", "dsfarm delete ds/a --datacenters=a,b --prefix=x",
	} {
		if got := p.Aim(text); got != text {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}

func TestColouredCommandsAreAimed(t *testing.T) {
	var out strings.Builder
	(&Printer{w: &out, colour: true}).Aimed([]string{"--prefix=x"}).Printf("%s\n", Bold("dsfarm recover"))
	if !strings.Contains(out.String(), "dsfarm --prefix=x recover") {
		t.Errorf("got %q", out.String())
	}
}
