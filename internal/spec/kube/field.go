package kube

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const maxListItems = 1000

// use is how much of a node the conversion has taken account of.
type use int

const (
	unread use = iota
	// opened is a map or a list whose members each answer for themselves.
	opened
	consumed
)

// A ledger records which nodes were read, so that all others can be reported. It keeps
// the first fault, after which every field is absent.
type ledger struct {
	uses map[*yaml.Node]use
	err  error
}

// A field is a place in an object. It may be absent, and then so is all below it.
type field struct {
	node       *yaml.Node
	name, path string
	file       string
	ledger     *ledger
}

func (f field) present() bool {
	return f.node != nil && !document.IsNull(f.node) && f.ledger.err == nil
}

// asks reports whether the field is present, and is not an empty text, map or list.
func (f field) asks() bool { return f.present() && (f.node.Value != "" || len(f.node.Content) > 0) }

// consume says that the field, with all below it, is carried over or has a note.
func (f field) consume() {
	if f.node != nil {
		f.ledger.uses[f.node] = consumed
	}
}

func (f field) fail(err error) {
	if err == nil || f.ledger.err != nil {
		return
	}
	at := f.node
	if at == nil {
		at = new(yaml.Node)
	}
	f.ledger.err = fmt.Errorf("%s: %w", f.file, document.InField(f.path, at, err))
}

func (f field) below(node *yaml.Node, name string) field {
	f.node, f.name, f.path = node, name, strings.TrimPrefix(f.path+"."+shown(name), ".")
	return f
}

func (f field) open() {
	if f.present() && f.ledger.uses[f.node] == unread {
		f.ledger.uses[f.node] = opened
		f.fail(document.Entries(f.node, func(_, _ *yaml.Node) error { return nil }))
	}
}

// get follows a path of maps' keys.
func (f field) get(names ...string) field {
	for _, name := range names {
		f.open()
		f = f.below(child(f.node, name), name)
	}
	return f
}

// entries returns a map's values in the order written, null ones too.
func (f field) entries() (all []field) {
	if f.open(); !f.present() {
		return nil
	}
	for key, value := range document.Pairs(f.node) {
		all = append(all, f.below(value, key.Value))
	}
	return all
}

// items returns a list's. In its path, an item goes by its name if it has one.
func (f field) items() (all []field) {
	switch {
	case !f.present():
		return nil
	case f.node.Kind != yaml.SequenceNode:
		f.fail(document.Mismatch(f.node, "a list"))
		return nil
	case len(f.node.Content) > maxListItems:
		f.fail(fmt.Errorf("there are %d items, and the limit is %d; remove some", len(f.node.Content), maxListItems))
		return nil
	}
	f.ledger.uses[f.node] = max(opened, f.ledger.uses[f.node])
	for i, node := range f.node.Content {
		item, label := f, strconv.Itoa(i)
		if name := word(node, "name"); name != "" {
			label = shown(name)
		}
		item.node, item.path = node, f.path+"["+label+"]"
		all = append(all, item)
	}
	return all
}

// read consumes a field. An absent one has the zero value.
func read[T any](f field, parse func(*yaml.Node) (T, error)) (value T) {
	if !f.present() {
		return value
	}
	f.consume()
	parsed, err := parse(f.node)
	if f.fail(err); err != nil {
		return value
	}
	return parsed
}

func (f field) text() string { return read(f, document.String) }
func (f field) flag() bool   { return read(f, document.Bool) }
func (f field) count() int   { return read(f, document.Count) }

// required is text for a field that Kubernetes would not do without.
func (f field) required(name string) string {
	text := f.get(name).text()
	if text == "" {
		f.fail(fmt.Errorf("%s is missing; add it", name))
	}
	return text
}

// consumeIf consumes a field that has one of these values, which ask for what dsfarm does anyway.
func (f field) consumeIf(values ...string) {
	for _, value := range values {
		if f.present() && strings.EqualFold(f.node.Value, value) {
			f.consume()
		}
	}
}

// leftovers returns the largest fields within f that ask for something and were never read.
func (f field) leftovers() (all []field) {
	if !f.asks() || f.ledger.uses[f.node] == consumed {
		return nil
	}
	if f.ledger.uses[f.node] == unread {
		return []field{f}
	}
	members := f.entries
	if f.node.Kind == yaml.SequenceNode {
		members = f.items
	}
	for _, member := range members() {
		all = append(all, member.leftovers()...)
	}
	return all
}

var plainName = regexp.MustCompile(`^[\w./-]+$`)

// shown returns a user's name for a note or an error, short and on one line.
func shown(name string) string {
	if name = words.Clip(name); plainName.MatchString(name) {
		return name
	}
	return strconv.Quote(name)
}
