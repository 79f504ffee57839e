// Package words writes numbers, lists, sizes and ages for people to read.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Count returns "1 pod" or "3000 pods".
func Count(n int, thing string) string { return strconv.Itoa(n) + " " + plural(n, thing) }

// GroupedCount returns "1 pod" or "3,000 pods".
func GroupedCount(n int, thing string) string { return Grouped(n) + " " + plural(n, thing) }

func plural(n int, thing string) string {
	if n == 1 {
		return thing
	}
	return thing + "s"
}

// Grouped writes a positive number with commas between its thousands.
func Grouped(n int) string {
	text := strconv.Itoa(n)
	for at := len(text) - 3; at > 0 && n > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// Listed is how many names List spells out.
const Listed = 5

// List returns "a, b, c, d, e and 7 more". names need hold only the first Listed
// of the total.
func List[S ~string](names []S, total int) string { return list(names, Listed, total) }

// Some is List for a caller that has all the names.
func Some[S ~string](names []S) string { return List(names, len(names)) }

// First is Some, but spells out up to most names.
func First[S ~string](names []S, most int) string { return list(names, most, len(names)) }

// All returns "a, b, c", however many names there are.
func All[S ~string](names []S) string { return First(names, len(names)) }

func list[S ~string](names []S, most, total int) string {
	var first []string
	for _, name := range names[:min(len(names), most)] {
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

const day = 24 * time.Hour

// Age fits a column: 40s, 5m, 3h or 2d. It uses the largest unit of which there are two.
func Age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", max(0, d)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}

// Ago fits a sentence: "just now" or "5 min ago". It leaves out seconds, so that
// a page that refreshes stays still.
func Ago(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", d/day)
	}
}

// Quote returns text as one word of a shell command.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
