package output

import (
	"bytes"
	"fmt"
	"strings"
)

// For returns a printer that names a datacenter at the start of each line, in the first
// column of each table, and in suggested commands. It redraws nothing, since others may
// share its stream.
func (p *Printer) For(datacenter string) *Printer {
	flags := append([]string{"--datacenter=" + datacenter}, p.flags...)
	return &Printer{w: p.w, format: p.format, colour: p.colour, flags: flags, datacenter: datacenter}
}

// named starts each line that is not empty with the printer's datacenter, if it has one.
func (p *Printer) named(text string) string {
	if p.datacenter == "" {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			out.WriteString(p.Sprintf("%s: ", p.datacenter))
		}
		out.WriteString(line)
	}
	return out.String()
}

// Part is one datacenter's part of an answer, kept until it can be printed with the others.
type Part struct {
	// Data is what was to be printed as JSON or YAML.
	Data any
	// table is the one that the part starts with, if any, and text all that follows.
	table *Table
	text  bytes.Buffer
}

// Into is For, but what is printed goes into a part.
func (p *Printer) Into(part *Part, datacenter string) *Printer {
	into := p.For(datacenter)
	into.w, into.part = &part.text, part
	return into
}

// keeps takes a table if the part, which may be nil, starts with it.
func (part *Part) keeps(t *Table) bool {
	if part == nil || part.table != nil || part.text.Len() > 0 {
		return false
	}
	part.table = t
	return true
}

// Joiner prints parts, and makes one table of those that they start with.
type Joiner struct {
	table *Table
	texts int
}

// Joiner starts with nothing printed.
func (p *Printer) Joiner() *Joiner { return &Joiner{table: p.Table()} }

// Print prints some parts. The rows of a later call go on under the same headings.
func (j *Joiner) Print(parts ...*Part) error {
	j.table.rows = nil
	for _, part := range parts {
		if part.table == nil {
			continue
		}
		rows := part.table.rows
		if part.table.headed && j.table.headed {
			rows = rows[1:]
		}
		j.table.headed = part.table.headed
		for _, row := range rows {
			j.table.add(row)
		}
	}
	if err := j.table.Print(); err != nil {
		return err
	}
	for _, part := range parts {
		text := part.text.String()
		if strings.Count(text, "\n") > 1 && j.texts > 0 {
			text = "\n" + text
		}
		if text != "" {
			j.texts++
		}
		if _, err := fmt.Fprint(j.table.p.w, text); err != nil {
			return err
		}
	}
	return nil
}
