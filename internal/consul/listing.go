package consul

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/mailru/easyjson/jlexer"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Listing is the reply to a list, in key order. Values stay encoded until they
// are asked for, since a watch returns mostly keys that did not change.
type Listing struct {
	// Index is what to wait on for the next change.
	Index kv.Index
	// Bytes is the size of the reply.
	Bytes  int
	items  []item
	buffer *buffer
}

// item points into the body of the reply.
type item struct {
	key, session   string
	value          []byte
	flags          kv.Flags
	create, modify kv.Index
}

// Release lets the reply's memory be used again. It is optional. Afterwards
// nothing from Key may be used, though what came from Entry may.
func (l *Listing) Release() {
	releaseBuffer(l.buffer)
	l.buffer, l.items = nil, nil
}

// Len returns the number of keys.
func (l *Listing) Len() int { return len(l.items) }

// Key returns the i-th key. Keeping it keeps the whole reply in memory.
func (l *Listing) Key(i int) string { return l.items[i].key }

// ModifyIndex returns the i-th key's index.
func (l *Listing) ModifyIndex(i int) kv.Index { return l.items[i].modify }

// Entry decodes the i-th key into memory of its own.
func (l *Listing) Entry(i int) (kv.Entry, error) { return l.items[i].entry() }

func (it *item) entry() (kv.Entry, error) {
	value, err := base64.StdEncoding.AppendDecode(nil, it.value)
	if err != nil {
		return kv.Entry{}, fmt.Errorf("decode the value of %s: %w", it.key, err)
	}
	return kv.Entry{
		Key:         strings.Clone(it.key),
		Value:       value,
		Flags:       it.flags,
		CreateIndex: it.create,
		ModifyIndex: it.modify,
		Session:     kv.Session(strings.Clone(it.session)),
	}, nil
}

func (l *Listing) scan(body []byte, prefix string) error {
	l.items = slices.Grow(l.buffer.items, bytes.Count(body, []byte("{")))
	in := jlexer.Lexer{Data: body}
	in.Delim('[')
	for !in.IsDelim(']') {
		it := scanItem(&in)
		it.key = strings.TrimPrefix(it.key, prefix)
		l.items = append(l.items, it)
		in.WantComma()
	}
	l.buffer.items = l.items
	return endOfList(&in)
}

func scanNames(body []byte, prefix string) (names []string, err error) {
	names = make([]string, 0, bytes.Count(body, []byte(","))+1)
	in := jlexer.Lexer{Data: body}
	in.Delim('[')
	for !in.IsDelim(']') {
		names = append(names, strings.TrimPrefix(in.UnsafeString(), prefix))
		in.WantComma()
	}
	return names, endOfList(&in)
}

func endOfList(in *jlexer.Lexer) error {
	in.Delim(']')
	in.Consumed()
	if !in.Ok() {
		// The lexer's own message quotes the body, which may hold a secret.
		return fmt.Errorf("the reply is not a list of keys (at byte %d)", in.GetPos())
	}
	return nil
}

func scanItem(in *jlexer.Lexer) (it item) {
	in.Delim('{')
	for !in.IsDelim('}') {
		field := in.UnsafeFieldName(true)
		in.WantColon()
		switch {
		case in.IsNull():
			in.Skip()
		case field == "Key":
			it.key = in.UnsafeString()
		case field == "Value":
			it.value = in.UnsafeBytes()
		case field == "Session":
			it.session = in.UnsafeString()
		case field == "Flags":
			it.flags = kv.Flags(in.Uint64())
		case field == "CreateIndex":
			it.create = kv.Index(in.Uint64())
		case field == "ModifyIndex":
			it.modify = kv.Index(in.Uint64())
		default:
			in.SkipRecursive()
		}
		in.WantComma()
	}
	in.Delim('}')
	return it
}
