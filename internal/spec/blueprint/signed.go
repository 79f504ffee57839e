package blueprint

import (
	"bytes"
	"slices"
)

// SignsAgain reports whether the variant is a manifest's own revision, signed, in
// another text.
func (v *Variant) SignsAgain(m *Manifest) bool {
	// Texts that differ only in a line of values make one intent.
	return v.signed && v.Revision == m.Base() && v.Text != m.Text && !bytes.Equal(v.With(m.Values).Intent(), m.Intent())
}

// SignsAgain reports whether b is an earlier blueprint's revision with some new signature.
func (b *Blueprint) SignsAgain(earlier *Blueprint) bool {
	return b.Revision == earlier.Revision &&
		!slices.EqualFunc(b.variants, earlier.variants, func(v, was *Variant) bool { return !v.SignsAgain(was.Manifest) })
}
