// Package output prints a command's answer: text and tables for people, JSON and
// YAML for programs. Whatever it is given to print cannot control a terminal.
package output

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// Format is the value of -o.
type Format string

// The formats.
const (
	Text Format = "table"
	JSON Format = "json"
	YAML Format = "yaml"
)

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	if format := Format(text); format == Text || format == JSON || format == YAML {
		*f = format
		return nil
	}
	return fmt.Errorf("use %s, %s or %s", Text, JSON, YAML)
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Printer writes to one stream.
type Printer struct {
	w      io.Writer
	format Format
	// terminal is nil unless the stream is a terminal that takes escape codes.
	terminal *os.File
	colour   bool
	// flags is set by Aimed.
	flags []string
	// datacenter is set by For, and part by Into.
	datacenter string
	part       *Part
}

// New returns a printer that uses colour if w is a terminal and NO_COLOR is not set.
func New(w io.Writer, format Format) *Printer {
	p := &Printer{w: w, format: format}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.terminal, p.colour = file, os.Getenv("NO_COLOR") == ""
	}
	return p
}

// Structured reports whether the format is JSON or YAML.
func (p *Printer) Structured() bool { return p.format == JSON || p.format == YAML }

// Styled is text that has a colour on a terminal.
type Styled struct {
	Text string
	code string
}

// Good is green.
func Good[S ~string](text S) Styled { return Styled{string(text), "32"} }

// Warn is yellow.
func Warn[S ~string](text S) Styled { return Styled{string(text), "33"} }

// Bad is red.
func Bad[S ~string](text S) Styled { return Styled{string(text), "31"} }

// Bold is for headings.
func Bold[S ~string](text S) Styled { return Styled{string(text), "1"} }

// Plain has no colour.
func Plain[S ~string](text S) Styled { return Styled{Text: string(text)} }

func (s Styled) String() string { return s.Text }

// Lines is text whose line breaks and tabs Printf keeps.
type Lines string

// Printf is fmt.Printf, but makes each argument Safe, colours the Styled ones, and aims
// suggested commands.
func (p *Printer) Printf(format string, args ...any) {
	fmt.Fprint(p.w, p.named(p.Aim(p.Sprintf(format, args...))))
}

// Sprintf formats as Printf does, for text that Printf is to print later.
func (p *Printer) Sprintf(format string, args ...any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case int:
			safe[i] = arg // it may be a width
		case Lines:
			safe[i] = words.SafeLines(string(arg))
		default:
			safe[i] = safeArg{p, arg}
		}
	}
	return fmt.Sprintf(format, safe...)
}

// safeArg formats as its value does, but Safe and in colour.
type safeArg struct {
	p     *Printer
	value any
}

func (a safeArg) Format(state fmt.State, verb rune) {
	styled, _ := a.value.(Styled)
	fmt.Fprint(state, a.p.paint(words.Safe(fmt.Sprintf(fmt.FormatString(state, verb), a.value)), styled.code))
}

func (p *Printer) paint(text, code string) string {
	if !p.colour || code == "" || strings.TrimSpace(text) == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
