package ncutext

import (
	"strings"

	"gpudiag/analysis/internal/input"
)

// transposedTable reads the GUI's export with a column for each launch and a row for each metric: "name [unit],value".
type transposedTable struct {
	*reader
	delimiter byte
	ids       []int
	// columns is made at the first metric or name, since a program can print "ID,3" too.
	columns []*pendingLaunch
}

// newTransposedTable returns nil unless the line is "ID" followed by ids.
func newTransposedTable(r *reader, h header) csvTable {
	if h.keys[0] != "id" {
		return nil
	}
	t := &transposedTable{reader: r, delimiter: h.delimiter}
	for _, title := range h.titles[1:] {
		if title == "" {
			break
		}
		id, ok := parseCount(title)
		if !ok {
			return nil
		}
		t.ids = append(t.ids, id)
	}
	if len(t.ids) == 0 {
		return nil
	}
	return t
}

func (t *transposedTable) readLine(line input.Line) (bool, error) {
	fields, closed := splitFields(line.Text, t.delimiter)
	title, unit := cutUnit(fields[0])
	values := fields[1:]
	key := keyOf(title)

	describesLaunch := key != "id" && isIdentity(key)
	if !describesLaunch && !isExportedMetric(title, key) {
		if t.isCutInTitle(line, title, values) {
			return true, t.malformed(line, "has no value")
		}
		return false, nil
	}
	switch {
	case closed && len(values) == 0 && !line.Unended:
		return false, nil // a word that the program printed
	case !closed || len(values) < len(t.ids):
		return true, t.malformed(line, "has too few values")
	case !allEmpty(values[len(t.ids):]):
		return true, t.malformed(line, "has more values than there are launches")
	}
	t.warnIfUnended(line)

	if t.columns == nil {
		for _, id := range t.ids {
			t.columns = append(t.columns, t.newLaunch(id))
		}
	}
	for i, launch := range t.columns {
		if describesLaunch {
			t.setIdentity(launch, key, values[i])
		} else {
			t.addCell(launch, t.headingOf(title, unit), values[i])
		}
	}
	return true, nil
}

// isCutInTitle reports whether the file ends, below some rows, in what may be the start of a metric's name.
func (t *transposedTable) isCutInTitle(line input.Line, title string, values []string) bool {
	isOneWord := len(values) == 0 && title != "" && !strings.Contains(title, " ")
	return line.Unended && t.columns != nil && isOneWord
}

func (t *transposedTable) end() error { return nil }
