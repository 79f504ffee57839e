package consul

import (
	"bytes"
	"sync"
)

// maxPooledBytes keeps one huge reply from staying in memory for good.
const maxPooledBytes = 8 << 20

// buffer is the memory of one reply: its body, and the items of a list.
type buffer struct {
	bytes.Buffer
	items []item
}

// buffers holds those that have been released. A busy farm reads megabytes a second,
// nearly all of it unchanged. A frequent read must release its buffer even if its
// reply is small, or it carries off the large ones.
var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

func releaseBuffer(b *buffer) {
	if b != nil && b.Cap() <= maxPooledBytes {
		b.Reset()
		clear(b.items)
		b.items = b.items[:0]
		buffers.Put(b)
	}
}
