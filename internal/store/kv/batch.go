package kv

import "encoding/base64"

// Consul's limits on one transaction.
const (
	MaxOps = 64
	// maxBodyBytes is the size of the JSON request, in which values are base64.
	maxBodyBytes = 512 << 10
	// opOverhead covers an operation's JSON field names, index, session and a
	// long --prefix.
	opOverhead = 600
	// MaxValueBytes is the largest value that fits in a transaction beside a
	// few small operations.
	MaxValueBytes = 360 << 10
)

// Batch gathers groups of operations into one transaction, up to its limits.
// The zero Batch is empty.
type Batch struct {
	ops   []Op
	bytes int
}

// Add appends a group of operations and reports true, or reports false and
// adds none if they do not all fit. A check that the batch has is not repeated.
func (b *Batch) Add(group ...Op) bool {
	count, size := len(b.ops), b.bytes
	for _, op := range group {
		if op.IsCheck() && b.IndexOf(op) >= 0 {
			continue
		}
		b.ops = append(b.ops, op)
		size += opOverhead + len(op.Key) + base64.StdEncoding.EncodedLen(len(op.Value))
	}
	if len(b.ops) > MaxOps || size > maxBodyBytes {
		b.ops = b.ops[:count]
		return false
	}
	b.bytes = size
	return true
}

// IndexOf returns the position of op in the batch, or -1.
func (b *Batch) IndexOf(op Op) int {
	for i := range b.ops {
		if have := &b.ops[i]; have.Verb == op.Verb && have.Index == op.Index && have.Key == op.Key {
			return i
		}
	}
	return -1
}

// Ops returns the transaction.
func (b *Batch) Ops() []Op { return b.ops }
