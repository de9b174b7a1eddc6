package ncutext

import (
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

// wideTable reads a row for each launch and a column for each metric: `ncu --page raw --csv`,
// whose second row holds the units, and the GUI's export, whose titles hold them.
type wideTable struct {
	rowReader
	hasUnits bool
	rows     []*draft
	// metricColumns is how many cells the last row gave, and so the next will.
	metricColumns int
}

func newWideTable(r *reader, h header) *wideTable {
	needed := len(h.keys)
	for needed > 0 && h.keys[needed-1] == "" {
		needed--
	}
	return &wideTable{
		rowReader: rowReader{reader: r, header: h, needed: needed},
		hasUnits:  slices.ContainsFunc(h.units, func(unit string) bool { return unit != "" }),
	}
}

func (t *wideTable) take(line input.Line) (bool, error) {
	if len(t.rows) == 0 && t.open == nil && t.takeUnits(line) {
		return true, nil
	}
	fields, mine, err := t.next(line)
	if fields == nil {
		return mine, err
	}
	if !t.hasUnits {
		return true, analysis.Errorf(analysis.Malformed, "%s has no row of units under its header (line %d), so its values could be in any scale. Export it again and keep that row.", t.path, t.headerLine)
	}
	d := t.newDraft(t.id(fields))
	t.rows = append(t.rows, d)
	d.cells = make([]cell, 0, t.metricColumns)
	for column, key := range t.header.keys[:t.needed] {
		if !t.setIdentity(d, key, fields[column]) && isExportedMetric(t.header.titles[column], key) {
			t.addCell(d, t.header.titles[column], t.header.units[column], fields[column])
		}
	}
	t.metricColumns = len(d.cells)
	return true, nil
}

// takeUnits recognises the row of units by its empty identity cells.
func (t *wideTable) takeUnits(line input.Line) bool {
	fields, closed := splitFields(line.Text, t.header.delimiter)
	if !closed || len(fields) < t.needed || field(fields, t.header.column("id", "process id")) != "" || fields[t.header.nameColumn()] != "" {
		return false
	}
	// Counts have no unit, so ncu's own row can be all empty. A spreadsheet's blank row is not quoted.
	if strings.Join(fields, "") == "" && !strings.HasPrefix(line.Text, `"`) {
		return false
	}
	for column, unit := range fields[:t.needed] { // a second such row may have been put above ncu's
		if unit != "" && unit != "-" {
			t.header.units[column] = unit
		}
	}
	t.hasUnits = true
	return true
}

func (t *wideTable) end() error {
	if len(t.rows) > 1 {
		t.dropMisscaled()
	}
	return t.rowReader.end()
}

// dropMisscaled removes the cells that list instances under a scaled unit. ncu scales
// each of those on its own and prints one unit for the column, so any may be off by a thousand.
func (t *wideTable) dropMisscaled() {
	dropped := false
	for _, d := range t.rows {
		for i, c := range d.cells {
			if !strings.Contains(c.value, " (") {
				continue
			}
			if c.exponent != 0 {
				d.cells[i].value = ""
				dropped = true
			}
		}
	}
	if dropped {
		t.warnings = append(t.warnings, "Metrics with listed instances and a scaled unit were left out, because ncu's CSV does not give each row's scale. Export with --print-units base.")
	}
}

// isExportedMetric keeps out the columns that we do not know, which could describe the host.
func isExportedMetric(title, key string) bool {
	_, isLabel := metricOfLabel[key]
	return isLabel || isMetricName(title)
}
