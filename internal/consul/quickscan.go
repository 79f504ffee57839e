package consul

import (
	"bytes"
	"strings"
	"unsafe"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// quickScan reads a list that is laid out exactly as a Consul server writes it,
// several times faster than a JSON lexer can. A label change waits for this. It
// reports false for anything else, such as an escaped key or a newer field.
func quickScan(body []byte, prefix string, items []item) ([]item, bool) {
	c := cursor{rest: body, ok: true}
	c.expect("[")
	for more := true; more && c.ok; more = c.accept(",") {
		var it item
		c.expect(`{"LockIndex":`)
		c.number()
		c.expect(`,"Key":"`)
		it.key = strings.TrimPrefix(borrow(c.text()), prefix)
		c.expect(`,"Flags":`)
		c.number()
		if !c.accept(`,"Value":null`) {
			c.expect(`,"Value":"`)
			it.value = c.text()
		}
		if c.accept(`,"Session":"`) {
			it.session = borrow(c.text())
		}
		c.expect(`,"CreateIndex":`)
		it.create = c.number()
		c.expect(`,"ModifyIndex":`)
		it.modify = c.number()
		c.expect("}")
		items = append(items, it)
	}
	c.expect("]")
	return items, c.ok && len(bytes.TrimSpace(c.rest)) == 0
}

func borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// cursor moves through a body. Once something is not as expected, ok stays false.
type cursor struct {
	rest []byte
	ok   bool
}

func (c *cursor) accept(literal string) bool {
	if len(c.rest) < len(literal) || string(c.rest[:len(literal)]) != literal {
		return false
	}
	c.rest = c.rest[len(literal):]
	return true
}

func (c *cursor) expect(literal string) { c.ok = c.accept(literal) && c.ok }

// maxDigits keeps a number within 64 bits.
const maxDigits = 19

func (c *cursor) number() (n kv.Index) {
	digits := 0
	for ; digits < len(c.rest) && c.rest[digits]-'0' <= 9; digits++ {
		n = 10*n + kv.Index(c.rest[digits]-'0')
	}
	c.ok = c.ok && digits > 0 && digits <= maxDigits && (digits == 1 || c.rest[0] != '0')
	c.rest = c.rest[digits:]
	return n
}

// text reads to the end of a string that has no escape.
func (c *cursor) text() []byte {
	end := bytes.IndexByte(c.rest, '"')
	if end < 0 || bytes.IndexByte(c.rest[:end], '\\') >= 0 {
		c.ok = false
		return nil
	}
	text := c.rest[:end]
	c.rest = c.rest[end+1:]
	return text
}
