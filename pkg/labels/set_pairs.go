package labels

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

var (
	// An = comes before anything that would make the line a YAML or JSON map.
	pairStart = regexp.MustCompile(`^("[^"]*"\s*|'[^']*'\s*|[^{\["'=:#]([^=:#]|:[^\s=])*)?=`)
	bareKey   = regexp.MustCompile(`^[\pL\pN_]([\pL\pM\pN_./:@-]*[\pL\pM\pN_./-])?$`)
)

// idle reports whether a trimmed line holds no labels.
func idle(line string) bool {
	return line == "---" || line == "..." || blankOrComment(line)
}

func blankOrComment(text string) bool {
	return text == "" || text[0] == '#' || strings.HasPrefix(text, "//")
}

func startsWithPair(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if !idle(line) {
			return !strings.HasPrefix(line, "/*") && pairStart.MatchString(line)
		}
	}
	return false
}

// parsePairs reads k=v pairs split by commas or lines.
func parsePairs(text string) (Set, error) {
	set, firstLine := Set{}, map[string]int{}
	for i, rest := range strings.Split(text, "\n") {
		line := i + 1
		rest = strings.TrimSpace(rest)
		if rest == "---" && len(set) > 0 {
			return nil, &document.Error{Line: line, Err: fmt.Errorf("a second document starts here; remove the %s", rest)}
		}
		if idle(rest) {
			continue
		}
		for !blankOrComment(rest) {
			key, value, tail, err := cutPair(rest)
			if first, repeated := firstLine[key]; err == nil && repeated {
				err = fmt.Errorf("%q is repeated (first on line %d); keep one", clip(key), first)
			}
			if err != nil {
				return nil, &document.Error{Line: line, Err: err}
			}
			set[key], firstLine[key] = value, line
			rest = strings.TrimLeftFunc(tail, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		}
	}
	return set, nil
}

// cutPair reads the first pair of a line. The rest is empty, or starts with a comma or a comment.
func cutPair(line string) (key, value, rest string, err error) {
	key, quoted, rest, err := cutWord(line, "=,")
	if err != nil {
		return "", "", "", err
	}
	rest, found := strings.CutPrefix(rest, "=")
	if !found {
		return "", "", "", fmt.Errorf("%q has no =; write key=value throughout, and put a value that holds a comma in quotes", clip(key))
	}
	if !quoted && !bareKey.MatchString(key) {
		return "", "", "", fmt.Errorf("%q is not a plain key; write key=value with a key of letters, digits and - _ . /, or put the key in quotes", clip(key))
	}
	value, quoted, rest, err = cutWord(rest, ",")
	switch {
	case err != nil:
	case !quoted:
		err = checkBareValue(value)
	case rest != "" && rest[0] != ',' && rest[0] != '#':
		err = fmt.Errorf("%q follows the closing quote; put a comma between labels", clip(rest))
	}
	if err != nil {
		return "", "", "", fmt.Errorf("%s: %w", quoteIfUnclear(clip(key)), err)
	}
	return key, value, rest, nil
}

// cutWord reads quoted text, or else trimmed text up to one of stops or a comment.
func cutWord(text, stops string) (word string, quoted bool, rest string, err error) {
	if trimmed := strings.TrimSpace(text); trimmed != "" && (trimmed[0] == '"' || trimmed[0] == '\'') {
		word, rest, closed := strings.Cut(trimmed[1:], trimmed[:1])
		switch {
		case !closed:
			err = fmt.Errorf("the quote before %q is not closed; close it on the same line", clip(word))
		case trimmed[0] == '"' && strings.Contains(word, `\`):
			err = fmt.Errorf("a backslash in double quotes may or may not be an escape; put %q in single quotes, or write JSON", clip(word))
		}
		return word, true, strings.TrimSpace(rest), err
	}
	afterSpace := false
	for i, r := range text {
		if strings.ContainsRune(stops, r) || r == '#' && afterSpace {
			return strings.TrimSpace(text[:i]), false, text[i:], nil
		}
		afterSpace = unicode.IsSpace(r)
	}
	return strings.TrimSpace(text), false, "", nil
}

func checkBareValue(value string) error {
	var cause string
	switch {
	case strings.HasPrefix(value, "=") || strings.HasPrefix(value, ">"):
		cause = "follows the =; write a single = and then the value"
	case strings.ContainsAny(value, "=;") || strings.ContainsFunc(value, unicode.IsSpace):
		cause = "may be more than one label; put a comma between labels, or the value in quotes"
	case strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }):
		cause = "holds an invisible character; remove it"
	case strings.ContainsAny(value, "\"'`“”„‘’«»"):
		cause = "has curly or unpaired quotes; put the whole value in straight ones"
	case strings.Contains(value, "#"):
		cause = "may hold a comment; put a space before the #, or the value in quotes"
	case strings.ContainsAny(value, "[]{}()"):
		cause = "looks nested, but a label has one value; put it in quotes if it is text"
	case strings.HasSuffix(value, `\`):
		cause = "ends with a backslash; remove it, or put the value in single quotes"
	default:
		return nil
	}
	return fmt.Errorf("%q %s", clip(value), cause)
}
