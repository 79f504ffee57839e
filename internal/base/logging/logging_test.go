package logging

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

const awkward = "é\nlevel=error msg=forged\r\x1b[2J\u009b\x7f\u202e\u2028\U000e0001\n"

func TestAnEntryIsOnePrintableLine(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		var out bytes.Buffer
		log, err := New(&out, format, "")
		if err != nil {
			t.Fatal(err)
		}
		log.WithField(awkward+"\x9b", awkward).WithError(errors.New(awkward)).Info(awkward + "\x9b")
		line, ended := strings.CutSuffix(out.String(), "\n")
		if !ended || !utf8.ValidString(line) || !strings.Contains(line, "é") ||
			strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%s: wrote %q", format, &out)
		}
	}
}

func TestJSONKeepsTheTextAndHonoursTheLevel(t *testing.T) {
	var out bytes.Buffer
	log, err := New(&out, "json", "warn")
	if err != nil {
		t.Fatal(err)
	}
	log.Info("too quiet")
	log.Warn(awkward)
	var entry struct{ Msg string }
	if err := json.Unmarshal(out.Bytes(), &entry); err != nil || entry.Msg != awkward {
		t.Errorf("wrote %q: %v", &out, err)
	}
}

func TestUnknownSettingsNameTheChoices(t *testing.T) {
	for _, c := range []struct{ format, level, want string }{
		{"xml", "info", `"xml": use text or json`},
		{"text", "loud", `"loud": use debug`},
	} {
		if _, err := New(io.Discard, c.format, c.level); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
