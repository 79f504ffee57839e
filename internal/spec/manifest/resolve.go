package manifest

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
)

// Scope gives the values that a manifest and its Values do not hold: the node's name,
// address and architecture, the paths of artifacts, files and secrets, and secrets' values.
type Scope func(lookup.Name) (string, error)

// Resolve returns a copy of m in which each look-up is replaced by its value. The copy
// may hold secrets, but not in its Text, which is still m's.
func (m *Manifest) Resolve(scope Scope) (*Manifest, error) {
	resolved := *m
	resolved.templates = nil
	var fault error
	resolved.rewriteTexts(func(field string, where place, text string) string {
		text, err := m.expand(where, text, scope)
		if err != nil && fault == nil {
			fault = fmt.Errorf("%s: %w", field, err)
		}
		return text
	})
	return &resolved, fault
}

func (m *Manifest) expand(where place, text string, scope Scope) (string, error) {
	template, ok := m.templates[placedText{where, text}]
	if !ok {
		return text, nil
	}
	return template.Expand(func(name lookup.Name) (string, error) {
		value, err := m.value(name, scope)
		if where == inURL {
			value = escapeInURL(value)
		}
		return value, err
	})
}

func (m *Manifest) value(name lookup.Name, scope Scope) (string, error) {
	switch name.Kind {
	case lookup.Config:
		return m.configValues[name.Key], nil
	case lookup.Label:
		value, ok := m.Values.Labels[name.Key]
		if !ok {
			return "", fmt.Errorf("the intent has no value for %s; schedule the pod through a set, and upgrade the farms", name)
		}
		return value, nil
	default:
		return scope(name)
	}
}

// escapeInURL is right in both a path and a query.
func escapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }
