// Package words writes numbers, lists and sizes for people to read.
package words

import (
	"fmt"
	"strconv"
	"strings"
)

// Count returns "1 pod" or "3 pods".
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Listed is how many names List spells out.
const Listed = 5

// List returns "a, b, c, d, e and 7 more". names need hold only the first Listed
// of the total.
func List[S ~string](names []S, total int) string {
	var first []string
	for _, name := range names[:min(len(names), Listed)] {
		first = append(first, string(name))
	}
	text := strings.Join(first, ", ")
	if more := total - len(first); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// maxQuoteBytes bounds one piece of a user's text in a message.
const maxQuoteBytes = 1000

// Clip shortens a user's text for a message.
func Clip(text string) string {
	if len(text) <= maxQuoteBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuoteBytes], "") + "..."
}

// Cores writes thousandths of a core as a manifest does.
func Cores(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }

// Bytes writes an amount of memory in a manifest's units, to one decimal.
func Bytes(n int64) string {
	size, unit := float64(n), "B"
	for _, next := range []string{"K", "M", "G", "T"} {
		if size < 1024 {
			break
		}
		size, unit = size/1024, next
	}
	return strconv.FormatFloat(float64(int64(size*10))/10, 'f', -1, 64) + unit
}
