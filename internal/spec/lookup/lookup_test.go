package lookup

import (
	"strings"
	"testing"
)

func bracketed(name Name) (string, error) { return "<" + string(name.Kind) + ":" + name.Key + ">", nil }

func TestOnlyLookUpsAreReplaced(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "",
		"${{node.name}}:${{  node.address\t}}":  "<node.name:>:<node.address:>",
		"${{ node.labels.example.com/az }}":     "<node.labels:example.com/az>",
		"-f=${{ files.proxy.cfg }}}":            "-f=<files:proxy.cfg>}",
		"$${{ node.name }} ${{ config.a.0 }}":   "${{ node.name }} <config:a.0>",
		"${HOME} {{ .X }} $$ $${a}":             "${HOME} {{ .X }} $$ $${a}",
		"${{ github.sha }} ${{ nodes }} ${{":    "${{ github.sha }} ${{ nodes }} ${{",
		"${{ other ${{ secret_files.key }} }}":  "${{ other <secret_files:key> }}",
		"${{ secrets.a }}${{ artifacts.dist }}": "<secrets:a><artifacts:dist>",
	} {
		template, err := Parse(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if got, _ := template.Expand(bracketed); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAMalformedLookUpSaysWhatToWrite(t *testing.T) {
	for text, want := range map[string]string{
		"${{ node.name":                    "no closing",
		"${{ node.hostname }}":             "write node.name",
		"${{ config }}":                    "config.PATH",
		"${{ node.labels. }}":              "node.labels.KEY",
		`${{ config.a | default "hush" }}`: "no filter",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gave %v, want an error with %q", text, err, want)
		}
	}
}

func TestAValueIsPutInOnceAndBounded(t *testing.T) {
	template, _ := Parse("${{ config.a }}${{ config.a }}")
	if got, _ := template.Expand(func(Name) (string, error) { return "${{ secrets.b }}", nil }); got != "${{ secrets.b }}${{ secrets.b }}" {
		t.Errorf("got %q", got)
	}
	if _, err := template.Expand(func(Name) (string, error) { return strings.Repeat("x", MaxBytes/2+1), nil }); err == nil {
		t.Error("a text over the limit was expanded")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a ${{ node.name }} b", "$$${{ files.x }}", "${{${{ config.a}}}", "${{ node"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		escaped, err := Parse(strings.ReplaceAll(text, "${{", "$${{"))
		if err != nil || !escaped.Is(text) {
			t.Fatalf("escaped, %q gave %+v, %v", text, escaped, err)
		}
		template, err := Parse(text)
		if err != nil {
			return
		}
		for _, name := range template.Names {
			if again, err := Parse("${{" + name.String() + "}}"); err != nil || again.Names[0] != name || !strings.Contains(text, name.String()) {
				t.Fatalf("%q has the name %v, which reads back as %v, %v", text, name, again.Names, err)
			}
		}
	})
}
