package orders

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// The limits on a reply to a Logs order.
const (
	DefaultLines  = 100
	MaxLines      = 2000
	MaxReplyBytes = 128 << 10
)

// The flags of a reply whose value is not all the output that was asked for.
const (
	// ReplyCut has lost its first lines to MaxReplyBytes.
	ReplyCut kv.Flags = iota + 1
	// ReplyAbsent and ReplyFailed hold only a sentence that says why there is no output.
	ReplyAbsent
	ReplyFailed
)

// Tail is the note of a Logs order: "LINES PROCESS", of which both are optional.
type Tail struct {
	Lines   int
	Process string
}

func (t Tail) String() string { return Clean(fmt.Sprint(t.Lines, " ", t.Process)) }

// ParseTail reads the note of a Logs order.
func ParseTail(note string) (Tail, error) {
	if note == "" {
		return Tail{Lines: DefaultLines}, nil
	}
	count, process, _ := strings.Cut(note, " ")
	lines, err := strconv.Atoi(count)
	if err != nil || lines < 0 || lines > MaxLines {
		return Tail{}, fmt.Errorf("the number of lines is %.20q; give one from 0 to %d", count, MaxLines)
	}
	return Tail{lines, process}, nil
}

// Replies returns the folder of a node's replies. It is one that the agent may write.
func Replies(node types.NodeName) string { return keys.NodesEvents.Folder(node) + string(Logs) + "/" }

// ReplyKey returns the key of the reply to a Logs order.
func (o Order) ReplyKey(node types.NodeName) string { return keys.NodesEvents.Folder(node) + o.path() }

// IsReply reports whether a key is in some node's folder of replies.
func IsReply(key string) bool {
	node, _, _ := strings.Cut(keys.NodesEvents.Rest(key), "/")
	return strings.HasPrefix(key, Replies(types.NodeName(node)))
}
