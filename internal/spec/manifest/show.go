package manifest

import (
	"errors"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// Show returns the manifest as YAML for a person, with its look-ups filled in.
func (m *Manifest) Show(scope Scope) ([]byte, error) {
	_, own, _ := CutValues([]byte(m.Text)) // It has been parsed.
	root, err := new(reader).document(own)
	if err != nil {
		return nil, err
	}
	for key, value := range document.Pairs(root) {
		if key.Value != "config" {
			err = errors.Join(err, m.fill(value, scope))
		}
	}
	if err != nil {
		return nil, err
	}
	return Render(root)
}

func (m *Manifest) fill(node *yaml.Node, scope Scope) (err error) {
	for _, child := range node.Content {
		if err := m.fill(child, scope); err != nil {
			return err
		}
	}
	for _, where := range []place{inArgument, inPrivate, inURL, inCatalog} {
		if _, found := m.templates[placedText{where, node.Value}]; found {
			node.Value, err = m.expand(where, node.Value, scope)
			node.Style = yaml.DoubleQuotedStyle
			return err
		}
	}
	return nil
}
