package ncutext

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/input"
)

// splitFields splits one CSV line. closed is false if it ends inside quotes. It stops at one field past maxColumns.
func splitFields(line string, delimiter byte) (fields []string, closed bool) {
	for {
		if trimmed := strings.TrimLeft(line, " "); strings.HasPrefix(trimmed, `"`) {
			field, rest, ok := cutQuoted(trimmed[1:])
			fields = append(fields, strings.TrimSpace(field))
			if !ok {
				return fields, false
			}
			line = rest
		} else {
			field, _, _ := strings.Cut(line, string(delimiter))
			fields = append(fields, strings.TrimSpace(field))
		}
		end := strings.IndexByte(line, delimiter)
		if end < 0 || len(fields) > maxColumns {
			return fields, true
		}
		line = line[end+1:]
	}
}

// cutQuoted reads up to the closing quote, undoing doubled ones.
func cutQuoted(text string) (field, rest string, closed bool) {
	for from := 0; ; {
		quote := strings.IndexByte(text[from:], '"')
		if quote < 0 {
			return text, "", false
		}
		from += quote + 1
		if from == len(text) || text[from] != '"' {
			return strings.ReplaceAll(text[:from-1], `""`, `"`), text[from:], true
		}
		from++
	}
}

// A header is a CSV table's first line.
type header struct {
	delimiter byte
	titles    []string
	keys      []string // the titles in lower case, without a bracketed unit
	units     []string // the bracketed units
}

// column returns the first of those columns that the header has, or -1.
func (h header) column(keys ...string) int {
	for _, key := range keys {
		if index := slices.Index(h.keys, key); index >= 0 {
			return index
		}
	}
	return -1
}

func (h header) nameColumn() int { return h.column("kernel name", "demangled name", "function name") }

func parseHeader(text string, delimiter byte) header {
	h := header{delimiter: delimiter}
	titles, _ := splitFields(text, delimiter)
	for _, title := range titles {
		name, unit := cutUnit(title)
		h.titles, h.keys, h.units = append(h.titles, name), append(h.keys, keyOf(name)), append(h.units, unit)
	}
	return h
}

// cutUnit splits the GUI's "gpu__time_duration.sum [us]". A column of ratios may carry its total too: "Duration [us] (41.5 us)".
func cutUnit(title string) (name, unit string) {
	name, rest, found := strings.Cut(title, " [")
	unit, _, closed := strings.Cut(rest, "]")
	if !found || !closed {
		return title, ""
	}
	return name, unit
}

// keyOf lets "Kernel Name", "KERNEL NAME" and a data frame's "kernel_name" mean one column.
func keyOf(title string) string {
	key := strings.ToLower(title)
	if strings.Contains(key, "__") || strings.Contains(key, ":") {
		return key
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(key, "_", " ")), " ")
}

// tableStartedBy returns the table that the line is the header of, or nil.
// Commas are ncu's; semicolons and tabs come from spreadsheets.
func (r *reader) tableStartedBy(line input.Line) table {
	text := line.Text
	if strings.HasPrefix(text, "    ") && !strings.Contains(text, `"`) {
		return nil // plain text, whose every line would otherwise be split three ways
	}
	if at := strings.Index(text, `"ID","Process ID"`); at > 0 {
		text = text[at:] // the program's last line had no line end
	}
	for _, delimiter := range []byte{',', ';', '\t'} {
		if strings.IndexByte(text, delimiter) < 0 {
			continue
		}
		h := parseHeader(text, delimiter)
		switch {
		case h.column("metric name") >= 0 && h.column("metric value", "average") >= 0 && (h.nameColumn() >= 0 || h.column("id") >= 0):
			r.headerLine = line.Number
			r.columns = len(h.keys)
			return newDetailsTable(r, h)
		case h.nameColumn() >= 0 && slices.ContainsFunc(h.keys, isMetricColumn):
			r.headerLine = line.Number
			r.columns = len(h.keys)
			return newWideTable(r, h)
		case h.column("process id") >= 0 && h.column("host name") >= 0 && h.column("block size", "context") >= 0:
			r.editedHeader = fmt.Sprintf("(line %d) has no column Kernel Name", line.Number)
			if h.nameColumn() >= 0 {
				r.editedHeader = fmt.Sprintf("(line %d) has neither a metric's name, such as gpu__time_duration.sum, nor the columns Metric Name and Metric Value", line.Number)
			}
		case h.column("address", "line no", "#") >= 0 && h.column("source") >= 0:
			r.otherPage = "source"
		case h.column("launch attribute", "session attribute", "device attribute") >= 0:
			r.otherPage = "session"
		default:
			if transposed := newTransposedTable(r, h); transposed != nil {
				r.columns = len(h.keys)
				return transposed
			}
		}
	}
	return nil
}

func isMetricColumn(key string) bool {
	return strings.Contains(key, "__") || key == "duration" || key == "compute throughput"
}
