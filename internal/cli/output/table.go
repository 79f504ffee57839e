package output

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// maxColumn keeps one long cell from pushing every row's later columns away.
const maxColumn = 60

// Table is rows in aligned columns.
type Table struct {
	// Indent starts each line.
	Indent string

	p      *Printer
	headed bool
	rows   [][]Styled
	widths []int
}

// Table starts a table, with a heading row if there are headings.
func (p *Printer) Table(headings ...string) *Table {
	t := &Table{p: p, headed: len(headings) > 0}
	if len(headings) > 0 {
		cells := make([]any, len(headings))
		for i, heading := range headings {
			cells[i] = Bold(heading)
		}
		t.Row(cells...)
	}
	return t
}

// Row adds a row. Each cell is printed as by Printf's %v, and an empty one as "-".
func (t *Table) Row(cells ...any) {
	if t.p.datacenter != "" {
		first := Plain(t.p.datacenter)
		if t.headed && len(t.rows) == 0 {
			first = Bold("DATACENTER")
		}
		cells = append([]any{first}, cells...)
	}
	row := make([]Styled, len(cells))
	for i, cell := range cells {
		styled, ok := cell.(Styled)
		if !ok {
			styled.Text = fmt.Sprint(cell)
		}
		styled.Text = t.p.Aim(words.Safe(styled.Text))
		if styled.Text == "" {
			styled.Text = "-"
		}
		row[i] = styled
	}
	t.add(row)
}

func (t *Table) add(row []Styled) {
	for i, cell := range row {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], min(runewidth.StringWidth(cell.Text), maxColumn))
	}
	t.rows = append(t.rows, row)
}

// Print writes the table.
func (t *Table) Print() error {
	if t.p.part.keeps(t) {
		return nil
	}
	w := bufio.NewWriter(t.p.w)
	for _, row := range t.rows {
		fmt.Fprint(w, t.Indent)
		for i, cell := range row {
			fmt.Fprint(w, t.p.paint(cell.Text, cell.code))
			if i < len(row)-1 {
				fmt.Fprint(w, strings.Repeat(" ", 2+max(0, t.widths[i]-runewidth.StringWidth(cell.Text))))
			}
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}
