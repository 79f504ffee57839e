package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const maxOverrides = 32

// overrides needs the spec's manifest.
func (d *decoder) overrides(list *yaml.Node) (err error) {
	if list.Kind == yaml.SequenceNode && len(list.Content) > maxOverrides {
		return fmt.Errorf("there are %d, and the limit is %d; look up node.labels in the manifest, or split the set", len(list.Content), maxOverrides)
	}
	s, size := d.spec, len(d.spec.Manifest.Text)
	said := map[string]bool{}
	for _, warning := range s.Warnings {
		said[warningsPlace.ReplaceAllString(warning, "")] = true
	}
	overrides, err := document.List(list, func(item *yaml.Node) (types.Override, error) {
		o, warnings, err := Override(item, s.Manifest)
		if err != nil {
			return o, err
		}
		quoted, _ := json.Marshal(o.Text) // as a set's history keeps it
		if size += len(quoted); size > manifest.MaxBytes {
			return o, document.Errorf(item, "with the manifest, they are over the limit of %d KiB; move large files into an artifact", manifest.MaxBytes>>10)
		}
		for _, warning := range warnings {
			if warning = warningsPlace.ReplaceAllString(warning, ""); !said[warning] {
				said[warning] = true
				d.warn(item, "overrides", warning)
			}
		}
		return o, nil
	})
	if err != nil || len(overrides) == 0 {
		return err
	}
	for i, o := range overrides {
		hides := func(earlier types.Override) bool {
			return earlier.When.String() == "" || earlier.When.String() == o.When.String()
		}
		if slices.ContainsFunc(overrides[:i], hides) {
			d.warn(list.Content[i], "overrides", "an earlier override matches all of this one's nodes, and only the first that matches is used; merge the two")
		}
	}
	s.Overrides = overrides
	return nil
}

// warningsPlace is what comes before the words of a manifest's warning.
var warningsPlace = regexp.MustCompile(`^(line \d+: |manifest: |in its text, )+`)

// Override reads one item of overrides, and returns its manifest's warnings too.
func Override(item *yaml.Node, base types.Manifest) (o types.Override, warnings []string, err error) {
	var when, change *yaml.Node
	if err := document.Fields(item, document.Table{"when": document.Keep(&when), "manifest": document.Keep(&change)}); err != nil {
		return o, nil, err
	}
	if when == nil || change == nil {
		return o, nil, document.Errorf(item, "an override needs both when, a selector such as size=big, and manifest, the fields that differ there")
	}
	if o.When, err = nodeSelector(when); err != nil {
		return o, nil, document.InField("when", when, err)
	}
	text, err := manifest.Render(item)
	if err != nil {
		return o, nil, err
	}
	var m *manifest.Manifest
	if change.Kind == yaml.ScalarNode {
		m, err = wholeManifest(change)
	} else {
		m, err = manifest.Patch(base.Text, change)
	}
	if err == nil && m.ID != base.ID {
		err = errors.New("its id differs from that of the set's manifest; leave the id alone, or make another set")
	}
	if err != nil {
		return o, nil, document.InField("manifest", change, err)
	}
	o.Manifest, o.Text = m.Manifest, string(text)
	return o, m.Warnings, nil
}
