package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// Terminal reports whether the stream is a terminal that can redraw.
func (p *Printer) Terminal() bool { return p.terminal != nil }

// Live is a few lines on a terminal that are redrawn in place.
type Live struct {
	p     *Printer
	shown []Styled
}

// Live starts with no lines. Anywhere but on a terminal it shows nothing.
func (p *Printer) Live() *Live { return &Live{p: p} }

// Show replaces the lines. What does not fit is cut, since a line that wrapped or
// scrolled away could not be erased. With no lines it leaves nothing behind.
func (l *Live) Show(lines ...Styled) {
	if l.p.terminal == nil || slices.Equal(lines, l.shown) {
		return
	}
	width, height, err := term.GetSize(int(l.p.terminal.Fd()))
	if err != nil || width < 2 || height < 2 {
		width, height = 80, 24
	}
	var out strings.Builder
	if len(l.shown) > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", len(l.shown))
	}
	l.shown = lines[:min(len(lines), height-1)]
	for _, line := range l.shown {
		out.WriteString(l.p.paint(runewidth.Truncate(l.p.Aim(words.Safe(line.Text)), width-1, "..."), line.code) + "\n")
	}
	fmt.Fprint(l.p.w, out.String())
}
