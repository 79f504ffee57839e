package admin

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Outcome is what a command did, and what will follow. The command line prints
// it as JSON, so its field names are a promise.
type Outcome struct {
	// DryRun is set if nothing was written, by request or because of a refusal.
	DryRun  bool     `json:"dry_run"`
	Changes []Change `json:"changes"`
	forecast.Forecast
	Notes    []string `json:"notes"`
	Warnings []string `json:"warnings"`
}

// Changed reports whether anything was written, or would be.
func (o *Outcome) Changed() bool {
	return slices.ContainsFunc(o.Changes, func(c Change) bool { return c.Result != Unchanged })
}

// Change is what happens to one key.
type Change struct {
	// Object is ds/logs, rc/app or node/web1.
	Object string `json:"object"`
	// Key includes the --prefix folder.
	Key    string `json:"key"`
	Result Result `json:"result"`
	// Fields are the spec fields, labels, taints or approval that differ.
	Fields []Field `json:"fields,omitempty"`
	// ManifestDiff is a unified diff, if the manifest's revision changes.
	ManifestDiff string `json:"manifest_diff,omitempty"`

	// brings is the revision of a spec that did not have it before.
	brings types.Revision
}

// Result is the kind of a change.
type Result string

// The kinds of change.
const (
	Created   Result = "created"
	Updated   Result = "updated"
	Deleted   Result = "deleted"
	Unchanged Result = "unchanged"
)

// Field is one value, before and after. Nil is absent.
type Field struct {
	Name string  `json:"name"`
	From *string `json:"from"`
	To   *string `json:"to"`
}

// lasting is the value of a field that ends by itself.
func lasting(until time.Time, reason string) string {
	text := "until " + until.UTC().Format(time.RFC3339)
	if reason != "" {
		text += " (" + reason + ")"
	}
	return text
}

// NoSuchSet is the error for a set that does not exist.
type NoSuchSet struct{ Ref types.SetRef }

func (e NoSuchSet) Error() string { return "there is no " + e.Ref.String() }

// NoSuchNode is the error for a node that does not exist.
type NoSuchNode struct{ Name types.NodeName }

func (e NoSuchNode) Error() string { return "there is no node/" + string(e.Name) }

// NotFound is the error for anything else that is named and does not exist.
type NotFound struct{ error }

// Refusal is the error of a change that a safety check turns down.
type Refusal struct{ error }

// NothingWritten starts the text of a Refusal that comes with an outcome.
const NothingWritten = "nothing was written, because "

// Unfinished is the error of a change that may have been made in part.
type Unfinished struct{ error }

func (e Unfinished) Unwrap() error { return e.error }

func refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }
