// Package changelog is the bounded record of who changed what. A key holds the latest
// changes, oldest first, one JSON object a line. It is what the writers say of
// themselves, and no farm acts on it.
package changelog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Bounds on what is recorded.
const (
	maxCauseBytes   = 200
	maxSummaryBytes = 300
	maxNameBytes    = 64
	setLogBytes     = 12 << 10
	otherLogBytes   = 32 << 10
	// revisionsKept is the length of a set's history.
	revisionsKept = 10
)

// EventType is the type of the event that shows a record.
const EventType = "changed"

// Author is who made a change, and why.
type Author struct {
	User  string `json:"user"`
	Host  string `json:"host"`
	Cause string `json:"cause,omitempty"`
}

func (a Author) String() string { return a.User + "@" + a.Host }

// CheckCause says what is wrong with a cause, if anything.
func CheckCause(cause string) error {
	if len(cause) > maxCauseBytes {
		return fmt.Errorf("the cause is %d bytes long; the limit is %d", len(cause), maxCauseBytes)
	}
	if !utf8.ValidString(cause) {
		return fmt.Errorf("the cause %q is not UTF-8 text", cause)
	}
	return nil
}

// Record is one command's change to one or more objects.
type Record struct {
	Time time.Time `json:"time"`
	Author
	// Command is what was run, such as "rollout undo".
	Command string `json:"command"`
	// Summary says what changed. It holds nothing of a manifest.
	Summary string `json:"summary"`
	// Objects are names such as ds/logs or node/web1.
	Objects []string `json:"objects"`
	// Index is the one that the change gave a spec, and Replaced the one that it had.
	Index    kv.Index `json:"index,omitempty"`
	Replaced kv.Index `json:"replaced,omitempty"`
	// Revision is set if the change gave the spec another one.
	Revision types.Revision `json:"revision,omitempty"`
}

// Event returns the record as an event of each of its objects.
func (r Record) Event() events.Event {
	message := fmt.Sprintf("%s ran %s: %s", r.Author, r.Command, r.Summary)
	if r.Cause != "" {
		message += ". Cause: " + r.Cause
	}
	return events.Event{Time: r.Time, Type: EventType, Message: message}
}

// Parse returns the records of a log, and skips lines that are not records.
func Parse(log []byte) (all []Record) {
	for line := range bytes.Lines(log) {
		var r Record
		if json.Unmarshal(line, &r) == nil && len(r.Objects) > 0 {
			all = append(all, r)
		}
	}
	return all
}

// Append returns the value of a log with more records, less the oldest that do not fit.
// Those that brought the revisions of a set's history go last.
func Append(log kv.Entry, more ...Record) []byte {
	room := setLogBytes
	if keys.OtherChanges.Holds(log.Key) {
		room = otherLogBytes
	}
	all := append(Parse(log.Value), more...)
	lines, revisions := make([][]byte, len(all)), 0
	for i, r := range slices.Backward(all) {
		if line := r.encode(); r.Revision != "" && revisions < revisionsKept && len(line) <= room {
			lines[i], room, revisions = line, room-len(line), revisions+1
		}
	}
	for i, r := range slices.Backward(all) {
		if line := r.encode(); lines[i] == nil && len(line) <= room {
			lines[i], room = line, room-len(line)
		} else if lines[i] == nil && i < len(all)-len(more) {
			break
		}
	}
	return bytes.TrimSuffix(bytes.Join(lines, nil), []byte("\n"))
}

func (r Record) encode() []byte {
	r.Time = r.Time.UTC().Truncate(time.Millisecond)
	r.User, r.Host, r.Summary = clip(r.User, maxNameBytes), clip(r.Host, maxNameBytes), clip(r.Summary, maxSummaryBytes)
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // a buffer takes any write
	return line.Bytes()
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-3], "") + "..."
}

// Brought returns the record of the change that gave a spec the revision that it had at
// an index. There is none if any write since that change was not recorded.
func Brought(records []Record, revision types.Revision, index kv.Index) (Record, bool) {
	for index != 0 {
		at := slices.IndexFunc(records, func(r Record) bool { return r.Index == index && r.Replaced < index })
		if at < 0 {
			break
		}
		if r := records[at]; r.Revision != "" {
			return r, r.Revision == revision
		}
		index = records[at].Replaced
	}
	return Record{}, false
}
