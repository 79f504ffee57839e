package secrets

import (
	"strings"
	"testing"
)

func TestMaskHidesValuesAndTheirParts(t *testing.T) {
	mask := NewMask(
		Values{"key": []byte("Zq81-kkP0w7Xy-Lm42\n"), "pin": []byte("739")},
		Values{"key": []byte(`0ld"quoted"Secret99`), "json": []byte("{\n  first-long-line\r\n  abcd\n}\n")},
	)
	for text, want := range map[string]string{
		"nothing { here }\n":                  "nothing { here }\n",
		"key=Zq81-kkP0w7Xy-Lm42, pin=739":     "key=***, pin=***",
		"cut at the end: Zq81-kkP0":           "cut at the end: ***",
		"P0w7Xy-Lm42 cut at the start":        "*** cut at the start",
		"Zq81-kkP0\nw7Xy-Lm42\n":              "***\n***\n",
		`bad key "0ld\"quoted\"Secret99"`:     `bad key "0ld\"quoted\***"`,
		">first-long-line\n>abcd\n":           ">***\n>***\n",
		"Zq81-kkP0w7Xy-Lm42Zq81-kkP0w7Xy-Lm4": "***",
	} {
		if got := mask.Hide(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("before ", "line one\nline two\n", " after")
	f.Add("a", "ab", "b")
	f.Fuzz(func(t *testing.T, before, value, after string) {
		whole := strings.TrimSpace(value)
		if whole == "" || strings.Contains(whole, "*") {
			return
		}
		if got := NewMask(Values{"key": []byte(value)}).Hide(before + value + after); strings.Contains(got, whole) {
			t.Errorf("%q still holds %q", got, whole)
		}
	})
}
