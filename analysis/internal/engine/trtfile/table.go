package trtfile

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
)

var tableHeading = regexp.MustCompile(`^=== Profile \((\d{1,9}) iterations ?\) ===`)

// A profileTable gathers the table of --dumpProfile. Its header shows which of three layouts it has.
type profileTable struct {
	began, inHeader, inRows bool
	count                   int
	nameFirst, hasMedian    bool
	rows                    []trtdata.Row
	total                   *trtdata.Row
}

// read reports whether the line was part of the table.
func (t *profileTable) read(line logLine) bool {
	switch {
	case strings.HasPrefix(line.text, "=== Profile"):
		if match := tableHeading.FindStringSubmatch(line.text); match != nil {
			*t = profileTable{began: true, inHeader: true}
			t.count, _ = strconv.Atoi(match[1]) // at most nine digits
		}
	case t.inHeader && strings.Contains(line.text, "Avg."):
		t.inHeader = false
		t.inRows = true
		t.nameFirst = strings.HasPrefix(line.text, "Layer")
		t.hasMedian = strings.Contains(line.text, "Median")
	case t.inRows && !line.fromLibrary:
		row, ok := t.row(line.text)
		switch {
		case ok && row.Name == "Total" && (row.Percent == nil || *row.Percent == 100):
			t.total = &row
			t.inRows = false
		case ok:
			t.rows = append(t.rows, row)
		}
		return ok
	default:
		return false
	}
	return true
}

func (t *profileTable) row(line string) (trtdata.Row, bool) {
	cells := make([]string, 3, 4)
	if t.hasMedian {
		cells = cells[:4]
	}
	for i := range cells {
		if t.nameFirst {
			at := strings.LastIndexAny(line, " \t") + 1
			cells[len(cells)-1-i] = line[at:]
			line = strings.TrimSpace(line[:at])
		} else if at := strings.IndexAny(line, " \t"); at > 0 {
			cells[i] = line[:at]
			line = strings.TrimSpace(line[at:])
		}
	}
	number := func(i int) *float64 { return member("", cells[i]).number() }
	row := trtdata.Row{Name: line, TotalMs: number(0), Percent: number(len(cells) - 1)}
	if line == "" || !isTime(row.TotalMs) || !isTime(number(1)) {
		return row, false
	}
	row.AverageMs = *number(1)
	if t.hasMedian {
		row.MedianMs = number(2)
	}
	// TensorRT 7 prints two decimals, so that a short layer's average reads as 0.
	if _, decimals, _ := strings.Cut(cells[1], "."); len(decimals) == 2 && t.count > 0 && math.Abs(*row.TotalMs/float64(t.count)-row.AverageMs) < 0.01 {
		row.AverageMs = *row.TotalMs / float64(t.count)
	}
	return row, true
}

// profile leaves out a table that is cut off, since every share of it would be wrong.
func (t *profileTable) profile() (*trtdata.Profile, []string) {
	switch {
	case t.began && t.total == nil:
		return nil, []string{fmt.Sprintf("The log's profile table ends after %d rows, before its Total, and was left out.", len(t.rows))}
	case len(t.rows) == 0:
		return nil, nil
	}
	return &trtdata.Profile{Rows: t.rows, Count: t.count, Dialect: "a log's table", Table: true, OmitsIdle: t.hasMedian, StatedSumMs: &t.total.AverageMs}, nil
}
