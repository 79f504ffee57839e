// Package kv describes Consul KV entries and transactions as plain values, so
// that code which decides what to write needs no Consul client.
package kv

import "bytes"

// Index is a Consul Raft index. Zero stands for a key that does not exist.
type Index uint64

// Session is the id of a Consul session.
type Session string

// Flags is the number that Consul keeps beside a value. Exports and snapshots keep it too.
type Flags uint64

// Entry is one key as it was read. Keys never include the --prefix folder.
type Entry struct {
	Key         string
	Value       []byte
	Flags       Flags
	CreateIndex Index
	ModifyIndex Index
	// Session holds the key as a lock, unless empty.
	Session Session
}

// Exists reports whether the key was there.
func (e Entry) Exists() bool { return e.ModifyIndex != 0 }

// Verb is the kind of an operation in a transaction.
type Verb string

// The verbs that every Consul from 1.7.3 on understands.
const (
	Set            Verb = "set"
	CAS            Verb = "cas"
	Delete         Verb = "delete"
	DeleteCAS      Verb = "delete-cas"
	DeleteTree     Verb = "delete-tree"
	Lock           Verb = "lock"
	CheckIndex     Verb = "check-index"
	CheckNotExists Verb = "check-not-exists"
	CheckSession   Verb = "check-session"
)

// Op is one operation in a transaction.
type Op struct {
	Verb    Verb
	Key     string
	Value   []byte
	Flags   Flags
	Index   Index
	Session Session
}

// IsCheck reports whether the operation changes nothing.
func (o Op) IsCheck() bool {
	return o.Verb == CheckIndex || o.Verb == CheckNotExists || o.Verb == CheckSession
}

// Put writes a key that is still at index; at zero it creates the key.
//
// The value must differ from the stored one: for a write that changes nothing,
// Consul 1.7.3 reports an index that it never stored. Replace sees to that.
func Put(key string, index Index, value []byte) Op {
	return Op{Verb: CAS, Key: key, Index: index, Value: value}
}

// Remove deletes a key that is still at index. It succeeds if the key is gone.
func Remove(key string, index Index) Op { return Op{Verb: DeleteCAS, Key: key, Index: index} }

// Unchanged checks that a key is still at index, or still absent. Checking for
// absence needs permission to write the key.
func Unchanged(key string, index Index) Op {
	if index == 0 {
		return Op{Verb: CheckNotExists, Key: key}
	}
	return Op{Verb: CheckIndex, Key: key, Index: index}
}

// Held checks that session holds the lock at key.
func Held(key string, session Session) Op { return Op{Verb: CheckSession, Key: key, Session: session} }

// Replace gives old's key a new value, and only checks it if it has that value.
func Replace(old Entry, value []byte) Op {
	if old.Exists() && bytes.Equal(old.Value, value) {
		return Unchanged(old.Key, old.ModifyIndex)
	}
	return Put(old.Key, old.ModifyIndex, value)
}

// Write is the effect of one committed operation.
type Write struct {
	// Entry is the key as the transaction left it: absent after a delete.
	Entry
	// Replaced is the index at which a deleted key was, if the delete named it.
	Replaced Index
}
