// Package orders is what an operator asks of one node's agent: to suspend pods, to
// restart one, or to send its output. Orders are in the node's folder of taints,
// which the agent watches and cannot write. Each names the time at which it lapses.
package orders

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Verb is what an order asks for.
type Verb string

// The verbs.
const (
	Suspend Verb = "suspend"
	Restart Verb = "restart"
	Logs    Verb = "logs"
)

// MaxNoteBytes limits what follows the time in an order.
const MaxNoteBytes = 400

// Order is one key: <verb>/<pod>/<tag>, with the value "TIME NOTE".
type Order struct {
	Verb Verb
	// Pod is empty in the suspension of a whole node.
	Pod types.PodID
	// Tag keeps apart the requests for one pod's output. Other orders have none.
	Tag   string
	Until time.Time
	// Note is a suspension's reason, or a Tail.
	Note string
}

// Folder returns the folder of a node's orders.
func Folder(node types.NodeName) string { return keys.Taints.Folder(node) + keys.OrdersFolder }

// Key returns the order's key for a node.
func (o Order) Key(node types.NodeName) string { return Folder(node) + o.path() }

func (o Order) path() string {
	return strings.TrimRight(string(o.Verb)+"/"+string(o.Pod)+"/"+o.Tag, "/")
}

// Value returns the text of the order's key.
func (o Order) Value() []byte {
	return []byte(strings.TrimSpace(o.Until.UTC().Format(time.RFC3339Nano) + " " + o.Note))
}

// Mark tells this order from every other, wherever and whenever it is stored.
func (o Order) Mark() nodeinfo.Mark {
	sum := sha256.Sum256(append([]byte(o.path()+"\n"), o.Value()...))
	return nodeinfo.Mark(hex.EncodeToString(sum[:8]))
}

// Suspension returns a Suspend order as an agent reports it.
func (o Order) Suspension() nodeinfo.Suspension {
	return nodeinfo.Suspension{Pod: o.Pod, Until: o.Until.UTC(), Reason: o.Note, Mark: o.Mark()}
}

// Parse reads a key in a node's Folder.
func Parse(node types.NodeName, entry kv.Entry) (Order, error) {
	verb, rest, _ := strings.Cut(strings.TrimPrefix(entry.Key, Folder(node)), "/")
	pod, tag, _ := strings.Cut(rest, "/")
	o := Order{Verb: Verb(verb), Pod: types.PodID(pod), Tag: tag}
	named := types.CheckName(pod) == nil
	switch {
	case o.Verb == Suspend && rest == "":
	case (o.Verb == Suspend || o.Verb == Restart) && named && tag == "":
	case o.Verb == Logs && named && types.CheckName(tag) == nil:
	default:
		return o, fmt.Errorf("after %s, the key must go on with suspend, suspend/POD, restart/POD or logs/POD/TAG", keys.OrdersFolder)
	}
	text, _ := document.Text(entry.Value) // what is not text has no time
	when, note, _ := strings.Cut(Clean(text), " ")
	var err error
	if o.Until, err = time.Parse(time.RFC3339, strings.Trim(when, `"'`)); err != nil || o.Until.UTC().Year() > 9999 || o.Until.UTC().Year() < 1 {
		return o, fmt.Errorf("the value must begin with the time at which the order lapses, such as 2030-01-31T18:00:00Z, and not %.40q", when)
	}
	if len(note) > MaxNoteBytes {
		return o, fmt.Errorf("%d bytes follow the time; shorten them to %d", len(note), MaxNoteBytes)
	}
	o.Note = note
	return o, nil
}

// Clean returns text as one printable line, which is how a note is read.
func Clean(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
