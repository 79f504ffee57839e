package web

import (
	"regexp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// prose is a message, less the command that it ends in, if that can be pasted as it is.
type prose struct{ Text, Command string }

// closingCommand matches shell words after a colon, with no full stop to follow.
var closingCommand = regexp.MustCompile(`(?s)^(.*?:) ((?:dsfarm|consul kv)(?: (?:[\w@=./-]|'[^']*'|\\')+)*(?: (?:[\w@=./-]|'[^']*'|\\')*[\w/']))$`)

// placeholder matches a word that the reader must replace, such as LABELS, @FILE or node/NAME.
var placeholder = regexp.MustCompile(` (?:@|[a-z]+/)?[A-Z]{2,}(?: |$)`)

// endInOwnWords are the reasons and alerts whose messages dsfarm itself closes.
// Others can end in what a pod said, which must never be offered as a command.
var endInOwnWords = []string{
	string(status.Tainted), string(status.Cordoned), string(status.InvalidLabels), string(status.Rewound),
	string(status.NoNodes), string(status.Empty), string(status.AwaitsPromotion),
	string(alertbook.InvalidSpec), string(alertbook.RemovalsHeld), string(alertbook.StoreRewound),
}

func proseOf(reason, message string) prose {
	if slices.Contains(endInOwnWords, reason) {
		if parts := closingCommand.FindStringSubmatch(message); parts != nil && !placeholder.MatchString(parts[2]) {
			return prose{Text: parts[1], Command: parts[2]}
		}
	}
	return prose{Text: message}
}

// Why is the detail as a page shows it.
func (s standing) Why() prose { return proseOf(s.Look.Word, s.Detail) }
