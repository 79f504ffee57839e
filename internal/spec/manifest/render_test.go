package manifest

import (
	"errors"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

func TestAMapThatWouldRenderTooLongIsRefusedUnrendered(t *testing.T) {
	root, err := document.Parse([]byte("{id: a, config: {a: [" + strings.Repeat("{},", 60_000) + "]}}"))
	if err != nil {
		t.Fatal(err)
	}
	if allocations := testing.AllocsPerRun(1, func() { _, err = FromNode(root) }); !errors.Is(err, errTooLarge) || allocations > 100 {
		t.Errorf("got %v after %.0f allocations", err, allocations)
	}
}

func TestLeastSizeIsALowerBound(t *testing.T) {
	for _, text := range []string{
		"{a: b}", "{a: [[[1, 2], [3, 4]], [[], {}]]}", "{a: {b: {c: [1, 2, 3], d: {e: f, g: h}}, i: [{j: k, l: [m, n]}, {o: p}]}}",
	} {
		root, err := document.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if out, err := Render(root); err != nil || leastSize(root, 0) > len(out) {
			t.Errorf("%s: the bound is %d, but it renders as %q, %v", text, leastSize(root, 0), out, err)
		}
	}
}
