package consul

import (
	"bytes"
	"sync"
)

// maxPooledBytes keeps one huge reply from staying in memory for good.
const maxPooledBytes = 8 << 20

// buffers holds the bodies of replies that have been released. A busy farm reads
// megabytes a second, nearly all of it unchanged.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func releaseBuffer(b *bytes.Buffer) {
	if b != nil && b.Cap() <= maxPooledBytes {
		b.Reset()
		buffers.Put(b)
	}
}
