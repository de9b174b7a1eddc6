package report

import (
	"fmt"
	"math"
	"strings"
)

// barCells is the length of a full bar in Markdown.
const barCells = 20

// A manuscript is Markdown's blocks, in order.
type manuscript []string

func (m *manuscript) add(blocks ...string) { *m = append(*m, blocks...) }

func (m *manuscript) addList(lead string, items []string) {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = "- " + prose(item)
	}
	if len(items) > 0 {
		m.add(lead, strings.Join(lines, "\n"))
	}
}

func (d document) markdown() string {
	m := manuscript{"# " + prose(d.Title)}
	chapter := func(title string, write func(*manuscript, *section)) {
		m.add("## " + title)
		for _, s := range d.Sections {
			if len(d.Sections) > 1 {
				m.add("### " + s.Title + ": " + code(s.Name))
			}
			write(&m, s)
		}
	}
	chapter("Verdict", (*manuscript).addVerdict)
	chapter("What to do", (*manuscript).addActions)
	if d.Notes != "" {
		m.add("## Notes", codeBlock("markdown", d.Notes))
	}
	chapter("Caveats", func(m *manuscript, s *section) {
		m.addList("", s.Caveats)
		if len(s.Caveats) == 0 {
			m.add("The analysis raised none.")
		}
	})
	chapter("How to reproduce", func(m *manuscript, s *section) { m.add(codeBlock("sh", s.Command)) })
	for _, s := range d.Sections {
		m.add("## " + s.Title + " in detail")
		if s.Lead != nil {
			m.addFigure(s.Lead)
		}
		for _, f := range s.Figures {
			m.addFigure(f)
		}
	}
	m.add("___", fmt.Sprintf("Written by gpudiag %s. [%s](%[2]s) has the charts, and [%s](%[3]s) the data.", prose(d.Version), pageName, recordName))
	return joined("\n\n", m...) + "\n"
}

func (m *manuscript) addVerdict(s *section) {
	m.add("**" + prose(s.Verdict) + ".** " + prose(s.Summary))
	var lines []string
	for _, f := range s.Facts {
		lines = append(lines, "- "+f.Label+": "+prose(f.Value))
	}
	m.add(strings.Join(lines, "\n"))
}

func (m *manuscript) addActions(s *section) {
	for i, a := range s.Actions {
		lines := []string{fmt.Sprintf("**%s** (%s)", prose(a.Title), joined("; ", code(a.ID), a.Impact, a.Rating)), "", prose(a.Do), ""}
		for _, place := range a.Places {
			lines = append(lines, "- At "+code(place))
		}
		for _, detail := range a.Details {
			lines = append(lines, "- "+detail.Label+": "+prose(detail.Value))
		}
		m.add(listItem(fmt.Sprint(i+1, ". "), strings.TrimSpace(strings.Join(lines, "\n"))))
	}
	if len(s.Actions) == 0 {
		m.add("The analysis found nothing to rank.")
	}
	if s.HasEstimates() {
		m.add("Savings are estimates for one fix alone. They overlap, so never add them up.")
	}
	m.addList("Next:", s.NextSteps)
	m.addList("Already checked:", s.Cleared)
}

func (m *manuscript) addFigure(f *figure) {
	m.add("### "+f.Title, prose(f.Missing), prose(f.Caption))
	if len(f.Plots) > 0 || f.Graph != nil {
		m.add(fmt.Sprintf("The chart is in [%s](%[1]s).", pageName))
	}
	if f.Small {
		var means []string
		for _, p := range f.Plots {
			means = append(means, "- "+code(p.Title)+": "+prose(p.Note))
		}
		m.add(strings.Join(means, "\n"))
	}
	if len(f.Bars) > 0 {
		m.addBars(f.Bars)
	}
	if f.Table != nil {
		m.addTable(f.Table)
	}
}

func (m *manuscript) addBars(bars []bar) {
	var lines []string
	for _, b := range bars {
		drawn := ""
		if len(b.Parts) > 0 {
			filled := int(math.Round(b.Parts[0].Pct / 100 * barCells))
			drawn = "`" + strings.Repeat("█", filled) + strings.Repeat("·", barCells-filled) + "`"
		}
		lines = append(lines, "- "+joined(" ", drawn, prose(b.Label)+": "+joined(". ", prose(b.Value), prose(b.Note))))
	}
	m.add(strings.Join(lines, "\n"))
}

func (m *manuscript) addTable(t *table) {
	var rules, titles []string
	for _, c := range t.Columns {
		rule := "---"
		if c.Kind == numberColumn {
			rule += ":"
		}
		rules, titles = append(rules, rule), append(titles, prose(c.Title))
	}
	rows := [][]string{titles}
	brief := first(t.Rows[max(min(t.briefFrom, len(t.Rows)-briefRows), 0):], briefRows)
	for _, row := range brief {
		cells := make([]string, len(row))
		for i, c := range row {
			switch {
			case c.Text == "":
				cells[i] = "–"
			case t.Columns[i].Kind == nameColumn:
				cells[i] = code(c.Text)
			default:
				cells[i] = escaped(c.Text)
			}
		}
		rows = append(rows, cells)
	}
	m.add(pipeTable(rules, rows...))
	if t.IsLong() {
		m.add(fmt.Sprintf("These are %d of the %s rows in [%s](%[3]s).", len(brief), count(len(t.Rows)), pageName))
	}
}
