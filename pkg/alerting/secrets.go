package alerting

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// secrets holds the words, in lower case, of what no message may repeat. Comparing words and not whole
// secrets catches an echo that was escaped, cut short or put in another case.
type secrets []string

var word = regexp.MustCompile(`[\pL\pN]+`)

func (s *secrets) add(texts ...string) {
	for _, text := range texts {
		*s = append(*s, word.FindAllString(strings.ToLower(text+" "+url.QueryEscape(text)), -1)...)
	}
}

// addCredentials adds the parts of a URL that can carry a password or token, in the forms that are sent.
func (s *secrets) addCredentials(u *url.URL) {
	s.add(u.RawQuery)
	for _, values := range u.Query() {
		s.add(values...)
	}
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		s.add(u.User.Username(), password, basic)
	}
}

// hide returns one short line of text from elsewhere, without the words that may be part of a secret.
func (s secrets) hide(text string) string {
	const maxLine = 300
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		if s.reveals(strings.ToLower(w)) {
			return "***"
		}
		return w
	})
	fields := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return cut(strings.Join(fields, " "), maxLine)
}

func (s secrets) reveals(w string) bool {
	const (
		telling     = 4  // a shorter piece is in too many ordinary words
		overlap     = 6  // an echo both escaped and cut short shares only a stretch with its secret
		longestWord = 24 // a longer one is a token, perhaps in an encoding that is not known here
	)
	return len(w) > longestWord || slices.ContainsFunc(s, func(secret string) bool {
		for i := 0; i+overlap <= len(w); i++ {
			if strings.Contains(secret, w[i:i+overlap]) {
				return true
			}
		}
		return w == secret ||
			len(secret) >= telling && strings.Contains(w, secret) ||
			len(w) >= telling && strings.Contains(secret, w)
	})
}
