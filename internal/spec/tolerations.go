package spec

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// everything is the toleration of every taint and condition.
const everything = "*"

// Tolerates reports whether a spec's tolerations cover a taint or a condition's gate.
func Tolerates(tolerations []string, name string) bool {
	return slices.Contains(tolerations, name) || slices.Contains(tolerations, everything)
}

var builtInTolerations = []string{"cordoned", "draining", "not_ready", "out_of_disk", "inode_pressure"}

var separators = strings.NewReplacer("_", "", "-", "", ".", "")

// tolerations only warns of a near miss such as NotReady, since a taint may have any name.
func (d *decoder) tolerations(node *yaml.Node) ([]string, error) {
	return document.List(node, func(item *yaml.Node) (string, error) {
		switch {
		case item.Value == everything:
			return everything, nil
		case item.Kind == yaml.MappingNode || strings.Contains(item.Value, everything):
			return "", document.Mismatch(item, `a taint's whole name, or "*" for every taint and condition`)
		}
		for _, builtIn := range builtInTolerations {
			if item.Value != builtIn && strings.EqualFold(separators.Replace(item.Value), separators.Replace(builtIn)) {
				d.warn(item, "tolerations", fmt.Sprintf("%s tolerates only a taint of that exact name; the built-in one is %s", document.QuoteName(item.Value), builtIn))
			}
		}
		return name[string](item)
	})
}
