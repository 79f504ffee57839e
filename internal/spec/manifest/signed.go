package manifest

import (
	"errors"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// The framing of a clearsigned message, from RFC 4880, section 7.
const (
	messageStart   = "-----BEGIN PGP SIGNED MESSAGE-----"
	signatureStart = "-----BEGIN PGP SIGNATURE-----"
	signatureEnd   = "-----END PGP SIGNATURE-----"
	dashEscape     = "- "
)

// IsSigned reports whether a manifest's text is clearsigned, by whatever key.
func IsSigned(text string) bool {
	if !strings.Contains(text, messageStart) {
		return false
	}
	var r reader
	_, err := r.document([]byte(text))
	return err == nil && r.signed
}

// unsign returns the message inside clearsigned text, on its original lines.
// It returns any other text as it is.
//
// Revisions rest on what it returns. A PGP library would drop the blanks that end a
// line, and refuse a damaged signature, and so change revisions that fleets run.
func (r *reader) unsign(text string) (string, error) {
	if !strings.Contains(text, messageStart) {
		return text, nil
	}
	lines := strings.Split(text, "\n")
	find := func(want string, from int) int {
		for from < len(lines) && strings.TrimRight(lines[from], " \t") != want {
			from++
		}
		return from
	}
	start := find(messageStart, 0)
	if start == len(lines) {
		return text, nil
	}
	body := find("", start) + 1 // A blank line ends the headers.
	signature := find(signatureStart, body)
	end := find(signatureEnd, signature)
	if end >= len(lines) {
		return "", &document.Error{Line: start + 1, Err: errors.New("the signed message is cut short or damaged; sign it again with gpg --clearsign")}
	}
	if outside := slices.Concat(lines[:start], lines[end+1:]); strings.TrimSpace(strings.Join(outside, "")) != "" {
		r.warn(start+1, "text outside the signed message is ignored")
	}
	r.signed = true
	var message strings.Builder
	message.WriteString(strings.Repeat("\n", body))
	if at := slices.IndexFunc(lines[body:signature], func(line string) bool { return strings.TrimRight(line, " \t") != line }); at >= 0 {
		r.warn(body+at+1, "a signature does not cover the blanks that end a line, so an agent with --keyring may refuse the manifest; remove them")
	}
	for _, line := range lines[body:signature] {
		message.WriteString(strings.TrimPrefix(line, dashEscape) + "\n")
	}
	return message.String(), nil
}
