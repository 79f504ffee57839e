package words

import (
	"strconv"
	"strings"
	"unicode"
)

// Unsafe reports whether a terminal would obey r, and not show it.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Safe returns text as one line, with its control characters spelt out.
func Safe(text string) string { return escape(text, Unsafe) }

// SafeLines is like Safe, but keeps line breaks and tabs.
func SafeLines(text string) string {
	return escape(text, func(r rune) bool { return r != '\n' && r != '\t' && Unsafe(r) })
}

func escape(text string, needed func(rune) bool) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, needed) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if needed(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
