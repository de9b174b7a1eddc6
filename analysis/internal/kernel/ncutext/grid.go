package ncutext

import "strings"

// grid reads one plain-text table. Its rule of dashes gives the columns, which matters because
// labels hold spaces, units may be blank, and some locales put spaces inside numbers:
//
//	----------- ----------- ------------
//	Metric Name Metric Unit Metric Value    (not in versions before 2022)
//	----------- ----------- ------------
//	Duration             us       336,70
//	----------- ----------- ------------    (not on the raw page)
type grid struct {
	// starts holds each column's first byte; nil outside a table.
	starts []int
	width  int
	// framed is set if a rule came before any heading, so that another must close the table.
	framed bool
	// titled is set once the usual headings were seen.
	titled bool
	// foreign is set under other headings, as in the tables of --print-rule-details.
	foreign bool
	rows    int
}

// take returns the line as a cell if it is a metric's row.
func (g *grid) take(line string) (printed, bool) {
	if starts := ruleColumns(line); starts != nil {
		if g.rows > 0 {
			*g = grid{}
		} else {
			g.framed = g.framed || (!g.titled && !g.foreign)
			g.starts = starts
			g.width = len(strings.TrimRight(line, " "))
		}
		return printed{}, false
	}
	if words := strings.Fields(line); len(words) >= 4 && words[0] == "Metric" && words[1] == "Name" {
		usual := words[2] == "Metric" && words[3] == "Unit"
		*g = grid{framed: g.framed && g.rows == 0, titled: usual, foreign: !usual}
		return printed{}, false
	}
	// A summary has five columns, of which the last is the average.
	if len(g.starts) != 3 && len(g.starts) != 5 {
		if g.starts != nil {
			g.rows++
		}
		return printed{}, false
	}
	row, ok := g.aligned(line)
	if !ok && len(g.starts) == 3 {
		row, ok = unaligned(line)
	}
	if ok || g.foreign {
		g.rows++
	}
	return row, ok && !g.foreign
}

// continuation returns the rest of a value that was too wide for its column and went on in the next line.
func (g *grid) continuation(line string) (string, bool) {
	if len(g.starts) != 3 || g.rows == 0 || g.foreign || len(line) <= g.starts[2] || strings.TrimSpace(line[:g.starts[2]]) != "" {
		return "", false
	}
	return strings.TrimSpace(line[g.starts[2]:]), true
}

func (g *grid) aligned(line string) (printed, bool) {
	last := g.starts[len(g.starts)-1]
	if len(line) <= last || strings.TrimSpace(line[:g.starts[0]]) != "" || strings.Contains(line, "\t") {
		return printed{}, false
	}
	for _, start := range g.starts[1:] {
		if line[start-1] != ' ' {
			return printed{}, false
		}
	}
	row := printed{
		name:  strings.TrimSpace(line[:g.starts[1]]),
		unit:  strings.TrimSpace(line[g.starts[1]:g.starts[2]]),
		value: strings.TrimSpace(line[last:]),
	}
	// Text is a value only under a metric's name or label: anything else could be the program's output.
	total, _ := withoutInstances(row.value)
	_, isLabel := metricOfLabel[strings.ToLower(row.name)]
	plausible := isNumeric(total) || strings.HasPrefix(row.value, "(!)") || isLabel || strings.Contains(row.name, "__")
	return row, plausible && row.name != "" && !strings.Contains(row.unit, " ")
}

// unaligned reads a known metric's row after an editor or a chat window has changed its spacing.
func unaligned(line string) (printed, bool) {
	words := strings.Fields(line)
	if len(words) < 2 || !isNumeric(words[len(words)-1]) {
		return printed{}, false
	}
	row := printed{value: words[len(words)-1]}
	words = words[:len(words)-1]
	if len(words) > 1 && looksLikeUnit(words[len(words)-1]) {
		row.unit = words[len(words)-1]
		words = words[:len(words)-1]
	}
	row.name = strings.Join(words, " ")
	_, isLabel := metricOfLabel[strings.ToLower(row.name)]
	return row, isLabel || (isMetricName(row.name) && strings.Contains(row.name, "__"))
}

// cuts reports whether a file's last line stops short of the table's right edge, where every value ends.
func (g *grid) cuts(line string) bool {
	return g.starts != nil && !g.foreign && len(line) < g.width && strings.HasPrefix(line, strings.Repeat(" ", g.starts[0]))
}

func (g *grid) unclosed() bool { return g.framed && !g.foreign && len(g.starts) >= 3 }

// ruleColumns returns where each run of dashes starts, if the line holds nothing else.
func ruleColumns(line string) (starts []int) {
	if !strings.Contains(line, "---") || strings.Trim(line, "- \t") != "" {
		return nil
	}
	for i := range len(line) {
		if line[i] == '-' && (i == 0 || line[i-1] != '-') {
			starts = append(starts, i)
		}
	}
	return starts
}
