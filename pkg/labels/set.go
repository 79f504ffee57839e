// Package labels reads the labels of a node and decides which selectors they satisfy.
//
// [ParseSet] reads labels as people and programs write them. [ParseSelector], [All] and [Any] build
// selectors. [Overlap] decides whether any node could match two selectors, and an [Index] finds the
// nodes that match one. Nothing here does I/O.
package labels

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Set is the labels of one node or pod. Keys and values are any text. A nil Set has no labels.
type Set map[string]string

// String returns the labels as k=v,k=v, sorted by key. A key or value that would be unclear
// there, such as one with a comma, a space or a line break, is in double quotes.
func (s Set) String() string {
	pairs := make([]string, 0, len(s))
	for _, key := range slices.Sorted(maps.Keys(s)) {
		name := key
		if !bareKey.MatchString(key) {
			name = strconv.Quote(key)
		}
		pairs = append(pairs, name+"="+quoteIfUnclear(s[key]))
	}
	return strings.Join(pairs, ",")
}

func quoteIfUnclear(text string) string {
	unclear := func(r rune) bool {
		return r == utf8.RuneError || !unicode.IsPrint(r) || strings.ContainsRune(` ,;=:#"'\{}[]!<>()|&*%`, r)
	}
	if strings.ContainsFunc(text, unclear) {
		return strconv.Quote(text)
	}
	return text
}

// clip shortens text that a message repeats, so that a huge input makes no huge message.
func clip(text string) string {
	const most = 80
	count := 0
	for i := range text {
		count++
		if count > most {
			return text[:i] + "…"
		}
	}
	return text
}
