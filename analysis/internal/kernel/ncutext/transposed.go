package ncutext

import (
	"strings"

	"gpudiag/analysis/internal/input"
)

// transposedTable reads the GUI's export with a row for each metric, "name [unit],value", and a column for each launch.
type transposedTable struct {
	*reader
	delimiter byte
	ids       []int
	// launches is made at the first metric or name, since a program can print "ID,3" too.
	launches []*draft
}

// newTransposedTable returns nil unless the line is "ID" followed by ids.
func newTransposedTable(r *reader, h header) table {
	if h.keys[0] != "id" {
		return nil
	}
	t := &transposedTable{reader: r, delimiter: h.delimiter}
	for _, title := range h.titles[1:] {
		id, ok := parseCount(title)
		if title == "" {
			break
		}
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

func (t *transposedTable) take(line input.Line) (bool, error) {
	fields, closed := splitFields(line.Text, t.delimiter)
	title, unit := cutUnit(fields[0])
	key := keyOf(title)
	isIdentity := key != "id" && t.setIdentity(&draft{}, key, "")
	if !isIdentity && !isExportedMetric(title, key) {
		if line.Unended && t.launches != nil && len(fields) == 1 && !strings.Contains(title, " ") && title != "" {
			return true, t.malformed(line, "has no value")
		}
		return false, nil
	}
	switch values := fields[1:]; {
	case !closed || (len(values) < len(t.ids) && (len(values) > 0 || line.Unended)):
		return true, t.malformed(line, "has too few values")
	case len(values) == 0:
		return false, nil
	case strings.Join(values[len(t.ids):], "") != "":
		return true, t.malformed(line, "has more values than there are launches")
	}
	t.warnIfUnended(line)
	for len(t.launches) < len(t.ids) {
		t.launches = append(t.launches, t.newDraft(t.ids[len(t.launches)]))
	}
	for i, d := range t.launches {
		if !t.setIdentity(d, key, fields[i+1]) {
			t.addCell(d, title, unit, fields[i+1])
		}
	}
	return true, nil
}

func (t *transposedTable) end() error { return nil }
