package report

import "strconv"

const (
	// maxRows keeps a page quick to open and to sort.
	maxRows = 3000
	// briefRows is what the Markdown gets of a table. A longer one gets a filter on the page.
	briefRows = 15
)

// The kinds of column, which are also their classes on the page.
const (
	wordColumn   = "word"
	proseColumn  = "prose"
	nameColumn   = "name" // text from a user's file
	numberColumn = "number"
)

type table struct {
	Columns []column
	Rows    [][]cell
	// briefFrom is the first row that the Markdown gives.
	briefFrom int
}

type column struct{ Title, Kind string }

// A cell without Text has no value, and sorts last.
type cell struct {
	Text string
	// Sort is the unrounded number.
	Sort  string
	Class string
	// Share draws a bar, in percent of the cell.
	Share *float64
	// Link is the id of the layer in the graph.
	Link string
}

// IsLong reports whether the table needs a filter.
func (t *table) IsLong() bool { return len(t.Rows) > briefRows }

func (t *table) addRow(cells ...cell) { t.Rows = append(t.Rows, cells) }

// figure drops the columns in which no row has a value. It is nil without rows.
func (t *table) figure(title, caption string) *figure {
	if len(t.Rows) == 0 {
		return nil
	}
	kept := 0
	for c := range t.Columns {
		used := false
		for _, row := range t.Rows {
			used = used || row[c].Text != ""
			row[kept] = row[c]
		}
		t.Columns[kept] = t.Columns[c]
		if used {
			kept++
		}
	}
	t.Columns = t.Columns[:kept]
	for i := range t.Rows {
		t.Rows[i] = t.Rows[i][:kept]
	}
	return &figure{Title: title, Caption: caption, Table: t}
}

func textCell(text string) cell { return cell{Text: text} }

func countCell(n int) cell { return cell{Text: count(n), Sort: strconv.Itoa(n)} }

// idCell has no separators, so that it can be passed to a tool.
func idCell(id int) cell { return cell{Text: strconv.Itoa(id), Sort: strconv.Itoa(id)} }

func numberCell(value *float64, format func(float64) string) cell {
	if value == nil {
		return cell{}
	}
	return cell{Text: format(*value), Sort: strconv.FormatFloat(*value, 'g', -1, 64)}
}

// shareCell scales its bar to the largest share in the column.
func shareCell(pct, largest *float64) cell {
	c := numberCell(pct, percent)
	if pct != nil && largest != nil && *largest > 0 {
		c.Share = new(onTrack(100 * *pct / *largest))
	}
	return c
}
