package answer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	indentStep = "  "
	// maxCellWidth is the longest text that still reads well in a table. The name column goes last and may be longer.
	maxCellWidth = 80
)

// Text lays the answer out for a person: the summary, then each field, with lists of records as tables.
func (n *Node) Text() string {
	var out strings.Builder
	out.WriteString(Printable(n.Field("summary")) + "\n")
	fields := slices.Clone(n.children)
	slices.SortStableFunc(fields, func(a, b *Node) int { return closingRank(a) - closingRank(b) })
	afterBlock := true
	for _, field := range fields {
		if field.name == "summary" || field.isEmpty() {
			continue
		}
		isBlock := !field.isInline()
		if afterBlock || isBlock {
			out.WriteString("\n")
		}
		field.writeField(&out, "")
		afterBlock = isBlock
	}
	return out.String()
}

// closingRank puts warnings and next steps last, where a terminal leaves them in view.
func closingRank(field *Node) int {
	return slices.Index([]string{"warnings", "next_steps"}, field.name)
}

func (n *Node) isEmpty() bool { return (n.kind == list || n.kind == object) && len(n.children) == 0 }

// isInline reports whether the node fits after its name: a scalar, or a list of numbers.
func (n *Node) isInline() bool {
	return n.kind != object && !slices.ContainsFunc(n.children, func(item *Node) bool { return item.kind != literal })
}

func (n *Node) inline() string {
	if n.kind != list {
		return Printable(n.value)
	}
	items := make([]string, len(n.children))
	for i, item := range n.children {
		items[i] = item.value
	}
	return strings.Join(items, ", ")
}

func (n *Node) writeField(out *strings.Builder, indent string) {
	switch {
	case n.isEmpty():
		return
	case n.isInline():
		out.WriteString(indent + n.name + ": " + n.inline() + "\n")
		return
	}
	out.WriteString(indent + n.name + ":\n")
	indent += indentStep
	if n.kind == object {
		n.writeFields(out, indent)
		return
	}
	if rows := n.table(); rows != nil {
		writeTable(out, indent, rows)
		return
	}
	for _, item := range n.children {
		if item.kind != object {
			out.WriteString(indent + "- " + item.inline() + "\n")
			continue
		}
		var record strings.Builder
		item.writeFields(&record, indent+indentStep)
		out.WriteString(indent + "- " + strings.TrimLeft(record.String(), " "))
	}
}

func (n *Node) writeFields(out *strings.Builder, indent string) {
	for _, field := range n.children {
		field.writeField(out, indent)
	}
}

// table returns a heading and a row for each record, or nil if the records are too deep or too wordy for that.
func (n *Node) table() [][]string {
	var columns []string
	nameIsLong := false
	for _, record := range n.children {
		if record.kind != object {
			return nil
		}
		after := 0
		for _, field := range record.children {
			isLong := utf8.RuneCountInString(field.value) > maxCellWidth
			if !field.isInline() || (isLong && field.name != "name" && field.name != "path") {
				return nil
			}
			nameIsLong = nameIsLong || (isLong && field.name == "name")
			// A field that earlier records lacked goes right after the one before it.
			if !slices.Contains(columns, field.name) {
				columns = slices.Insert(columns, after, field.name)
			}
			after = slices.Index(columns, field.name) + 1
		}
	}
	if nameIsLong {
		columns = append(slices.DeleteFunc(columns, func(column string) bool { return column == "name" }), "name")
	}
	rows := [][]string{columns}
	for _, record := range n.children {
		row := make([]string, len(columns))
		for i, column := range columns {
			row[i] = "-"
			if record.child(column) != nil {
				row[i] = record.child(column).inline()
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func writeTable(out *strings.Builder, indent string, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+len(indentStep)))
		}
		out.WriteString(indent + strings.TrimRight(line.String(), " ") + "\n")
	}
}

// Printable keeps text from a user's file from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
