package ncutext

import (
	"fmt"
	"strings"

	"gpudiag/analysis/internal/input"
)

// rowReader tells a table's rows from the program output around them.
type rowReader struct {
	*reader
	header header
	// needed is how many fields a whole row has at least. ncu leaves out the empty rule columns.
	needed int
	// open is the start of a row whose quoted cell goes on in the next line.
	open        *input.Line
	openLines   int
	lastProcess string
}

// next returns a whole row's fields. With mine set and no fields, the row goes on in the next line.
func (t *rowReader) next(line input.Line) (fields []string, mine bool, err error) {
	if t.open != nil {
		t.openLines++
		if t.openLines > maxRowLines || len(t.open.Text) > maxRowBytes || startsWithQuotedCount(line.Text, t.header.delimiter) {
			return nil, true, t.malformed(*t.open, "ends inside a quoted cell")
		}
		line.Number = t.open.Number
		line.Text = t.open.Text + " " + line.Text
		t.open = nil
	}
	fields, closed := splitFields(line.Text, t.header.delimiter)
	key := t.header.column("id", "process id")
	numbered := key < 0 || isCount(field(fields, key))
	// A line that starts as the rows before it did is a row, however short it is. The id
	// alone does not tell: ncu puts other tables, such as NUMA affinity, between the rows.
	process := field(fields, t.header.column("process id"))
	surelyRow := numbered && isCount(process) && (process == t.lastProcess || (t.lastProcess == "" && strings.HasPrefix(line.Text, `"`)))
	surelyRow = surelyRow || (numbered && line.Unended && len(fields) > max(key, 0)+1)
	switch {
	case !closed && (surelyRow || (numbered && len(fields) >= t.needed)):
		t.open = &line
		return nil, true, nil
	case len(fields) < t.needed && (surelyRow || (line.Unended && strings.HasPrefix(line.Text, `"`))):
		return nil, true, t.malformed(line, fmt.Sprintf("has %d cells where a row needs %d", len(fields), t.needed))
	case line.Unended && len(fields) == t.needed && strings.HasSuffix(line.Text, `"`+string(t.header.delimiter)):
		return nil, true, t.malformed(line, "ends before its last value")
	case !numbered || len(fields) < t.needed || isNumeric(field(fields, t.header.nameColumn())):
		return nil, false, nil
	case len(fields) > len(t.header.keys) && strings.Join(fields[len(t.header.keys):], "") != "":
		return nil, true, t.malformed(line, fmt.Sprintf("has %d cells under a header of %d", len(fields), len(t.header.keys)))
	}
	t.openLines = 0
	t.lastProcess = process
	t.warnIfUnended(line)
	return fields, true, nil
}

func (t *rowReader) end() error {
	if t.open != nil {
		return t.malformed(*t.open, "ends inside a quoted cell")
	}
	return nil
}

// id returns a row's ID cell, or noID if the table has none.
func (t *rowReader) id(fields []string) int {
	if id, ok := parseCount(field(fields, t.header.column("id"))); ok {
		return id
	}
	return noID
}

func startsWithQuotedCount(text string, delimiter byte) bool {
	first, _, found := strings.Cut(text, `"`+string(delimiter)+`"`)
	return found && strings.HasPrefix(first, `"`) && isCount(first[1:])
}

func isCount(text string) bool {
	_, ok := parseCount(text)
	return ok
}

func isNumeric(text string) bool {
	_, ok := splitNumeral(text)
	return ok
}

// field returns "" for a column that the header or the row does not have.
func field(fields []string, column int) string {
	if column < 0 || column >= len(fields) {
		return ""
	}
	return fields[column]
}
