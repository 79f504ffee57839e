// Package logging builds the loggers that dsfarm writes to.
package logging

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/sirupsen/logrus"
)

const timeFormat = "2006-01-02T15:04:05.000Z07:00"

// New returns a logger that writes to w in the given format, "text" (the
// default) or "json", from the given level up ("info" by default). Every entry
// is one line of printable characters, whatever its message and fields hold.
func New(w io.Writer, format, level string) (*logrus.Logger, error) {
	log := logrus.New()
	log.SetOutput(w)
	switch strings.ToLower(format) {
	case "", "text":
		// With colours, logrus prints the message unquoted.
		log.SetFormatter(printable{&logrus.TextFormatter{DisableColors: true, QuoteEmptyFields: true, TimestampFormat: timeFormat}})
	case "json":
		log.SetFormatter(printable{&logrus.JSONFormatter{DisableHTMLEscape: true, TimestampFormat: timeFormat}})
	default:
		return nil, fmt.Errorf("unknown log format %q: use text or json", format)
	}
	if level != "" {
		parsed, err := logrus.ParseLevel(level)
		if err != nil {
			return nil, fmt.Errorf("unknown log level %q: use debug, info, warn or error", level)
		}
		log.SetLevel(parsed)
	}
	return log, nil
}

// Discard returns a logger that writes nothing.
func Discard() *logrus.Logger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	log.SetLevel(logrus.PanicLevel)
	return log
}

// printable escapes what logrus lets through: anything in a text field's name,
// and C1 controls and direction overrides in JSON. \uXXXX is valid in both formats.
type printable struct{ logrus.Formatter }

func (p printable) Format(entry *logrus.Entry) ([]byte, error) {
	line, err := p.Formatter.Format(entry)
	if err != nil {
		return nil, err
	}
	out := make([]byte, 0, len(line))
	for _, r := range string(bytes.TrimSuffix(line, []byte("\n"))) {
		if unicode.IsPrint(r) {
			out = append(out, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return append(out, '\n'), nil
}
