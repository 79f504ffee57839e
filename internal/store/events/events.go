// Package events is the bounded history under dsfarm/events/. A key holds the
// latest events of one set or node, oldest first, one JSON object a line.
package events

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// Bounds on one history.
const (
	Kept            = 100
	maxBytes        = 128 << 10 // shares a transaction with a status
	maxMessageBytes = 1000
	MaxNodes        = 10
)

// NotReady is the one type of event that both agents and farms write.
const NotReady = "not_ready"

// Event is one thing that happened.
type Event struct {
	Time time.Time `json:"time"`
	// Type is a short word for what happened, such as scheduled or rebooted.
	Type    string `json:"type"`
	Message string `json:"message"`
	// Nodes holds the first few of the nodes that it happened to.
	Nodes []types.NodeName `json:"nodes,omitempty"`
}

// Append returns a history with more events, less the oldest that do not fit.
func Append(history []byte, more ...Event) []byte {
	all := append(Parse(history), more...)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, event := range all[max(0, len(all)-Kept):] {
		event.Time = event.Time.UTC().Truncate(time.Millisecond)
		event.Nodes = event.Nodes[:min(len(event.Nodes), MaxNodes)]
		if len(event.Message) > maxMessageBytes {
			event.Message = strings.ToValidUTF8(event.Message[:maxMessageBytes-3], "") + "..."
		}
		_ = encoder.Encode(event) // a buffer takes any write
	}
	for out.Len() > maxBytes {
		_, _ = out.ReadBytes('\n') // every event ends with one
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Parse returns the events of a history, and skips lines that are not events.
func Parse(history []byte) []Event {
	var all []Event
	for line := range bytes.Lines(history) {
		var event Event
		if json.Unmarshal(line, &event) == nil && event.Type != "" {
			all = append(all, event)
		}
	}
	return all
}
