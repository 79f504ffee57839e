package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// maxAffinityBytes holds all of node_affinity to the limit on one selector.
const maxAffinityBytes = 16 << 10

func nodeSelector(node *yaml.Node) (labels.Selector, error) {
	text, err := selectorText(node)
	if err != nil {
		return labels.Selector{}, err
	}
	// "node_selector: |" with nothing under it is as likely a slip as a bare one.
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && strings.TrimSpace(text) == "" {
		return labels.Selector{}, errors.New(`the block has no text; write a selector, or "" for every node`)
	}
	return labels.ParseSelector(text)
}

func nodeAffinity(node *yaml.Node) (labels.Selector, error) {
	if node.Kind != yaml.SequenceNode {
		return labels.Selector{}, document.Mismatch(node, "a list of terms, each on a line that starts with -")
	}
	if len(node.Content) == 0 {
		return labels.Selector{}, errors.New("the list has no terms, so no node would match; add one or remove the field")
	}
	size := 0
	terms, err := document.List(node, func(term *yaml.Node) (labels.Selector, error) {
		text, err := termText(term)
		if err != nil {
			return labels.Selector{}, err
		}
		if strings.TrimSpace(text) == "" {
			return labels.Selector{}, document.Errorf(term, "the term has no condition, so every node would match; fill it in or remove it")
		}
		size += len(text)
		if size > maxAffinityBytes {
			return labels.Selector{}, document.Errorf(term, "the terms are over the limit of %d KiB; give the nodes one label and select that", maxAffinityBytes>>10)
		}
		selector, err := labels.ParseSelector(text)
		if err != nil {
			return labels.Selector{}, document.Errorf(term, "%w", err)
		}
		return selector, nil
	})
	return labels.Any(terms...), err
}

// selectorText returns a selector that is given as a string or a map of labels.
func selectorText(node *yaml.Node) (string, error) {
	switch node.Kind {
	case yaml.ScalarNode:
		return document.String(node)
	case yaml.SequenceNode:
		return "", document.Mismatch(node, "a selector such as role=web,az=a, or a map of labels")
	}
	var terms []string
	err := document.Entries(node, func(keyNode, valueNode *yaml.Node) error {
		key, err := labelKey(keyNode)
		if err != nil {
			return err
		}
		value, err := labelWord(valueNode)
		terms = append(terms, key+"="+value)
		return document.InField(key, valueNode, err)
	})
	return strings.Join(terms, ","), err
}

func termText(term *yaml.Node) (string, error) {
	if term.Kind != yaml.MappingNode || isLabelMap(term) {
		return selectorText(term)
	}
	var expressions []string
	err := document.Fields(term, document.Table{
		"matchExpressions": func(node *yaml.Node) (err error) {
			expressions, err = document.List(node, expressionText)
			return err
		},
	})
	return strings.Join(expressions, ","), err
}

func isLabelMap(term *yaml.Node) bool {
	for key, value := range document.Pairs(term) {
		if key.Value == "matchExpressions" || value.Kind != yaml.ScalarNode {
			return false
		}
	}
	return true
}

func expressionText(node *yaml.Node) (string, error) {
	var (
		key, operator string
		values        []string
	)
	err := document.Fields(node, document.Table{
		"key":      document.Into(&key, labelKey),
		"operator": document.Into(&operator, document.String),
		"values": func(node *yaml.Node) (err error) {
			values, err = document.List(node, labelWord)
			return err
		},
	})
	if err != nil {
		return "", err
	}
	if key == "" {
		return "", document.Errorf(node, "key is missing; name the label to test")
	}
	var text, need string
	switch operator {
	case "In", "NotIn":
		// The grammar takes a blank value at the front of a list.
		list := strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), ",")
		text = fmt.Sprintf("%s %s (%s)", key, strings.ToLower(operator), list)
		if len(values) == 0 {
			need = "one or more values"
		}
	case "Exists", "DoesNotExist":
		text = signs[operator] + key
		if len(values) != 0 {
			need = "no values"
		}
	case "Gt", "Lt":
		text = key + signs[operator] + strings.Join(values, "")
		if len(values) != 1 {
			need = "exactly one value, a whole number"
		}
	default:
		return "", document.Errorf(node, "the operator is missing or unknown; write In, NotIn, Exists, DoesNotExist, Gt or Lt")
	}
	if need != "" {
		return "", document.Errorf(node, "%s takes %s", operator, need)
	}
	return text, nil
}

var signs = map[string]string{"DoesNotExist": "!", "Gt": ">", "Lt": "<"}

// noSyntax holds nothing that the selector grammar gives a meaning to.
var noSyntax = regexp.MustCompile(`^[\w./-]*$`)

// labelWord reads a key or a value that is about to become part of a selector's text.
func labelWord(node *yaml.Node) (string, error) {
	word, err := document.String(node)
	if err == nil && !noSyntax.MatchString(word) {
		err = document.Errorf(node, "a label's key or value holds only letters, digits, '-', '_' and '.'; write one word, and use a selector string for operators")
	}
	return word, err
}

func labelKey(node *yaml.Node) (string, error) {
	key, err := labelWord(node)
	if err == nil && key == "" {
		err = document.Errorf(node, "the label's key is blank; name the label to test")
	}
	return key, err
}
